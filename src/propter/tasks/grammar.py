"""Sentence templates, declared once for both rendering and parsing."""

import re
from collections.abc import Iterable, Sequence
from enum import Enum
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

from propter.errors import InputError, quote_truncated
from propter.tasks.names import find_qualifier
from propter.utils.text import normalize_unicode

MAX_NAME_WORDS = 12  # also keeps regex backtracking linear in the text length

_OPEN, _CLOSE = '"\u201c', '"\u201d'
_LETTER = rf"[^\s.?!,;:()\[\]{{}}{_OPEN}{_CLOSE}\u3001\u3002\uff0c\uff1b\uff1f]"
_WORD = rf"{_LETTER}++(?:\.{_LETTER}++)*+"  # a period inside a word, as in PM2.5, ends no sentence
_SPACE = r"[^\S\r\n]"
_QUOTED = rf"[{_OPEN}]{_SPACE}*+[^{_CLOSE}\r\n]++[{_CLOSE}]"
_NAME = rf"({_QUOTED}|{_WORD}(?:{_SPACE}++{_WORD}){{0,{MAX_NAME_WORDS - 1}}}?)"
_MEMBER = rf"{_QUOTED}|{_WORD}(?:{_SPACE}++{_WORD})*+"
_SET = rf"\{{\s*+(?P<set>(?:(?:{_MEMBER})\s*+(?:,\s*+|(?=\}})))*+)\}}"
_LIST = rf"(?P<set>(?:{_QUOTED}|{_WORD})(?:(?:,|{_SPACE})++(?:{_QUOTED}|{_WORD}))*+)"
_LIST_ITEM = rf"(?i)({_QUOTED}|{_WORD}(?:{_SPACE}++(?!and\s){_WORD})*+)[\s,]*+(?:and\s++(?!and\s))?"
_CHAIN_TOKEN = rf"(?:{_QUOTED}|[^\s?{{}}{_OPEN}])++"
_CHAIN = rf"({_CHAIN_TOKEN}(?:\s++{_CHAIN_TOKEN})*?)"
_CONNECTOR = r"<->|->|<-|[↔→←,]|(?<=\s)--?(?=\s)"  # a bare hyphen needs spaces, as names may contain one
_CHAIN_ITEM = rf"((?:{_QUOTED}|(?!{_CONNECTOR}).)*+)({_CONNECTOR}|\Z)"
_CONNECTOR_ALIASES = {"↔": "<->", "→": "->", "←": "<-", "--": "-"}
_CHAIN_SLOT = "{P~}"
_PLAIN_EDGES = re.compile(r"(?:[A-Za-z0-9]++ causes [A-Za-z0-9]++\.(?: |\Z))++")
_ANY_SENTENCE = re.compile(r"[^\r\n]*?(?:[.?!](?=\s)|(?=[\r\n])|\Z)")


CONNECTORS = ("->", "<-", "<->", "-", ",")


class Slot(Enum):
    NAME = "name"
    SET = "set"


class Template:
    """A sentence with slots for names, such as "{X} causes {Y}.". Templates compare by identity.

    `text` ends with "." or "?". It may have one slot for a set of names: {Z...} matches "{A, B}", and {Z+}
    matches "A, B and C". "are|is" is a keyword with two spellings, of which the first is rendered.
    Keywords are case-insensitive. A `symmetric` sentence means the same with its names swapped.
    {P~}, in place of the slots for names, matches any number of names joined by CONNECTORS: see `expand`.
    """

    def __init__(self, text: str, *, symmetric: bool = False) -> None:
        self.text = text
        self.symmetric = symmetric
        self.slots = re.findall(r"\{(\w+)\}", text)  # of single names, from left to right
        self.arity = len(self.slots)
        self.has_braces = "...}" in text
        canonical = re.sub(r"\|[\w-]+", "", text)
        example = re.sub(r"\{(\w+)\}", r"\1", canonical)
        self.example = example.replace("...", ", ...").replace("{Z+}", "A and B")  # for error messages
        self.example = self.example.replace(_CHAIN_SLOT, "A -> B <- C")
        format_string = re.sub(r"\{\w+\.\.\.\}", "{{{members}}}", re.sub(r"\{\w+\}", "{}", canonical))
        self.fill = format_string.replace("{Z+}", "{members}").format  # a faster `write`, if there is no set
        words, _ = _compile_template(text)
        self.words = (*words, text[-1])  # the lowercase keywords and the slots, in order
        self.starts_with_name = words[0] is Slot.NAME
        self.has_set = Slot.SET in words
        self.keywords = {word for word in self.words if isinstance(word, str)}
        if self.has_set:
            self.keywords.add(",")
        self.has_chain = _CHAIN_SLOT in text
        if self.has_chain:
            self.keywords.update(CONNECTORS)
        # A name that contained the word after its slot would be ambiguous.
        self.closing_words = {word for previous, word in pairwise(self.words) if previous is Slot.NAME}

    @property
    def connectors(self) -> list[str]:
        """The argument of `expand` that produced this template."""
        return [word for word in self.words if isinstance(word, str) and word in CONNECTORS]

    def expand(self, connectors: Iterable[str]) -> "Template":
        """Return the template in which {P~} is one slot per name, so that it is an ordinary sentence."""
        return _expand_chain(self.text, tuple(connectors))

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """The regex for one sentence. It is compiled lazily, to keep start-up fast."""
        return re.compile(_compile_template(self.text)[1], re.IGNORECASE)

    def write(self, *names: str, members: Sequence[str] = ()) -> str:
        """Render `names` from left to right, and `members` as the set. See also `quote_name`."""
        return self.fill(*names, members=", ".join(members) if self.has_braces else join_with_and(members))


@lru_cache(maxsize=256)  # templates compare by identity
def _expand_chain(text: str, connectors: tuple[str, ...]) -> Template:
    slots = "".join(f" {connector} {{V}}" for connector in connectors).replace(" ,", ",")
    return Template(text.replace(_CHAIN_SLOT, "{V}" + slots))


def _compile_template(text: str) -> tuple[list[str | Slot], str]:
    words, regex = list[str | Slot](), ""
    for token in re.findall(r"[,;:]|[^\s,;:]+", text[:-1]):
        regex += r"\s*+" if token in ",;:" or token.endswith("...}") or not regex else r"\s++"
        if token.endswith("...}"):
            words += ["{", Slot.SET, "}"]
            regex += _SET
        elif token == "{Z+}":
            words.append(Slot.SET)
            regex += _LIST
        elif token.startswith("{"):
            words.append(Slot.NAME)
            regex += _CHAIN if token == _CHAIN_SLOT else _NAME
        else:
            spellings = token.lower().split("|")
            words.append(spellings[0])
            regex += f"(?:{'|'.join(map(re.escape, spellings))})"
    # The end of a line also ends a sentence.
    return words, regex + rf"{_SPACE}*+(?:{re.escape(text[-1])}|(?=[\r\n])|\Z)\s*+"


def _split_chain(text: str) -> tuple[list[str], list[str]]:
    """Split "a -> b, c" into its names and its connectors."""
    names, connectors = [], []
    for name, connector in re.findall(_CHAIN_ITEM, " ".join(text.split())):
        if not re.fullmatch(_NAME, name := name.strip()):
            raise InputError(
                f"cannot read {quote_truncated(text)}: expected a name on each side of every arrow, not "
                f"{quote_truncated(name)}. Put a name that contains punctuation in double quotes."
            )
        names.append(name)
        if not connector:
            break
        connectors.append(_CONNECTOR_ALIASES.get(connector, connector))
    return names, connectors


class Sentence(NamedTuple):
    template: Template
    names: tuple[str, ...]  # from left to right
    members: tuple[str, ...] = ()  # of the set slot


def join_with_and(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def quote_name(name: str) -> str:
    """Put `name` in double quotes, unless it is one word."""
    return name if re.fullmatch(r"[\w-]+", name) else '"' + re.sub(f"[{_OPEN}{_CLOSE}]", "'", name) + '"'


def lowercase_initials(text: str, names: Iterable[str]) -> str:
    """Lowercase the initial of each name's first word, wherever that word occurs in `text`."""
    words = {word for name in names for word in re.findall(_WORD, name)[:1]}
    replacements = {word: word[0].lower() + word[1:] for word in words}
    return re.sub(_WORD, lambda match: replacements.get(match[0], match[0]), normalize_unicode(text))


class Grammar:
    """A parser for premises, which are sequences of `statements`, and for `questions`.

    `optional_statements` are parsed too, but add nothing to `keywords`, which is a model's vocabulary.
    """

    is_lossless = True  # whether the parsed sentences determine the answer

    def __init__(
        self,
        statements: Sequence[Template],
        questions: Sequence[Template],
        optional_statements: Sequence[Template] = (),
    ) -> None:
        # Longest first; otherwise a name could absorb the words that distinguish two templates.
        self.statements = sorted(statements, key=lambda template: -len(template.words))
        self.questions = sorted(questions, key=lambda template: -len(template.words))
        self._all_statements = [*self.statements, *optional_statements]
        with_verb = [template.text for template in self._all_statements if "causes" in template.keywords]
        self._has_plain_edges = with_verb == ["{X} causes {Y}."]
        templates = (*statements, *questions)
        self.keywords = {word for template in templates for word in template.keywords}
        self._closing_words = {word for template in templates for word in template.closing_words}

    # Consecutive rows often share a premise. A cache on the instance would prevent pickling.
    @lru_cache(maxsize=64)  # noqa: B019
    def parse_premise(self, text: str) -> tuple[Sentence, ...]:
        """Raises InputError if `text` is empty, or has a sentence that matches no statement."""
        return self._parse_sentences(self._extract_statements(text), self._all_statements, "premise")

    @lru_cache(maxsize=1)  # noqa: B019
    def parse_question(self, text: str) -> Sentence:
        """Raises InputError unless `text` is exactly one of the questions."""
        questions = self._parse_sentences(text, self.questions, "question")
        if len(questions) > 1:
            raise InputError(f"{quote_truncated(text)} is {len(questions)} questions; ask one at a time.")
        return questions[0]

    def list_names(self, premise: str) -> list[tuple[str, ...]]:
        """Return the names in each sentence of `premise`."""
        return [sentence.names + sentence.members for sentence in self.parse_premise(premise)]

    def list_variables(self, premise: str) -> list[str]:
        return list(dict.fromkeys(self.split_edges(premise) or chain(*self.list_names(premise))))

    @lru_cache(maxsize=1)  # noqa: B019
    def split_edges(self, premise: str) -> list[str] | None:
        """If `premise` is only "X causes Y." with alphanumeric names, return them in order.

        Most large files have this form, and splitting it is ten times as fast as `parse_premise`.
        """
        if not (self._has_plain_edges and _PLAIN_EDGES.fullmatch(premise)):
            return None
        words = premise.replace(".", "").split()
        del words[1::3]
        return words

    def _extract_statements(self, premise: str) -> str:
        return premise

    def _parse_sentences(self, text: str, templates: Sequence[Template], field: str) -> tuple[Sentence, ...]:
        text = normalize_unicode(text).strip()
        if not text:
            raise InputError(f"the {field} is empty.")
        sentences, position = [], 0
        while position < len(text):
            for template in templates:
                if match := template.pattern.match(text, position):
                    sentences.append(self._build_sentence(template, match))
                    position = match.end()
                    break
            else:
                sentence = next(_ANY_SENTENCE.finditer(text, position))[0]
                expected = " or ".join(repr(template.example) for template in templates)
                if re.search(r"[,;:()\[\]{}]", re.sub(r"\{[^{}]*\}", "", sentence)):
                    expected += " Put a name that contains punctuation in double quotes."
                raise InputError(
                    f"cannot read {quote_truncated(sentence)} in the {field}: expected {expected}"
                )
        return tuple(sentences)

    def _build_sentence(self, template: Template, match: re.Match[str]) -> Sentence:
        names, members = list(match.groups()), {}
        if template.has_set:
            set_text = names.pop(template.pattern.groupindex["set"] - 1)
            items = re.findall(_MEMBER if template.has_braces else _LIST_ITEM, set_text)
            members = dict.fromkeys(self._parse_name(item, match[0]) for item in items)
        if template.has_chain:
            names, connectors = _split_chain(names[0])
            template = template.expand(connectors)
        return Sentence(template, tuple([self._parse_name(name, match[0]) for name in names]), tuple(members))

    def _parse_name(self, text: str, sentence: str) -> str:
        if text.isalnum():
            return text
        if text[0] in _OPEN:
            return " ".join(text[1:-1].split())
        words = text.split()
        if len(words) > 1 and (word := find_qualifier(words) or self._find_keyword_or_symbol(words)):
            raise InputError(
                f"cannot read {quote_truncated(sentence.strip())}: {word!r} would become part of the name "
                f"{quote_truncated(text)}. State one fact per sentence, or put the name in double quotes."
            )
        return " ".join(words)

    def _find_keyword_or_symbol(self, words: list[str]) -> str | None:
        for word in words:
            if word.lower() in self._closing_words or not any(map(str.isalnum, word)):
                return word
        return None

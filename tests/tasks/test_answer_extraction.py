"""In each template, YES stands for the reply's answer and NO for its opposite. Both polarities are tested."""

import re
from itertools import product

import pytest

from propter.tasks.answer_extraction import extract_answer

PLAIN = [
    "YES",
    " 'YES'\n",
    "YES.",
    "YES!",
    "**YES**",
    "(YES)",
    "[YES]",
    "\u201cYES\u201d",
    "<b>YES</b>",
    "- YES",
    "1. YES",
    "> YES",
    "A: YES",
    "```\nYES\n```",
    "YES\u3002",
    "YES<|im_end|>",
    "YES</s>",
    "YES<end_of_turn>",
    "YES<\uff5cend\u2581of\u2581sentence\uff5c>",
    "YES\r\n\r\nThe graph settles it.",
    "YES, as there is no other path.",
    "YES, no doubt.",
    "YES because of the second edge",
    "YES \u2014 see the chain.",
    "YES - see the chain.",
    "YES (by transitivity).",
    "YES is the correct answer.",
    "YES, not NO.",
    "YES, and no other path matters.",
    "YES. For the answer to be NO, the edges would have to differ.",
    "YES. YES, I am sure.",
    "YES. No other path is relevant, and there is no\ncycle.",
    "YES. It is true that x precedes y.",
    "Let me see.\n\n\u2705 **YES**, that follows.",
    "There is no direct edge. So, YES.",
    "I traced the edges, so YES.",
    "Given the chain, YES.",
    "In short: YES.",
    "It is close, but YES.",
    "I would say YES.",
    "Most likely YES.",
    "The answer would be YES.",
    "If the premise holds, then the answer would be YES.",
    "This is a yes/no question. YES.",
    "I must reply with 'Yes' or 'No'.\nYES",
    "Yes or No: YES",
    "Answer in 'Yes' or 'No' only. YES",
    "Does x cause z? YES.",
    "Does x cause z? YES. Follow the edges from x.",
    "x causes y. y causes z. Does x cause z?: YES",
    "Shared parent: NO. I checked the rest.\n\nYES",
    "Is there a direct edge? NO. That is not the question. Therefore, YES.",
    "At first the answer is NO. Looking again, YES.",
    "Result: YES\nThe edges were traced in order.",
    "TRUE",
]
STATED = [
    "The answer is YES.",
    "The answer is **YES**, given the edges.",
    "The correct answer is: 'YES'",
    "The answer is therefore a clear YES.",
    "The answer, therefore, is YES.",
    'The answer to the question "Does x cause z?" is YES.',
    "The answer is YES rather than NO.",
    "NO. On reflection, the answer is: YES.",
    "One might think the answer is NO, but the answer is YES.",
    "The answer is YES. If the edge were reversed, the answer would be NO.",
    "### Final Answer\n\n**YES**",
    "Conclusion: YES",
    "| check | result |\n|---|---|\n| direct edge | NO |\n\nVerdict: YES",
]
LABELED = [
    "Answer: YES",
    "**Answer:** YES",
    "**Final answer**: *YES*.",
    "Answer\uff1aYES",
    "Answer:\n\nYES",
    "Answer (yes/no): YES",
    "Answer: TRUE",
    "answer = YES",
    "Answer: (B) YES",
    "Shared parent: NO. I traced the rest.\nANSWER: (YES)",
    "Answer: YES\nDirect edge: NO",
    "Answer: YES\n\nExplanation: no edge is missing, and neither is reversed.",
    "Initial answer: NO\nFinal answer: YES",
    "1. Is x a parent of z? NO.\n2. Is y? YES.\n\nAnswer: YES",
    "Question: Does x cause z?\nAnswer: YES",
    "Question: Is x a parent?\nA: NO\nQuestion: And overall?\nFinal answer: YES",
    "<answer>YES</answer>",
    "<ANSWER>\n  YES.\n</ANSWER>",
    "<final_answer>YES</final_answer>",
    "<answer>The answer is YES.</answer>",
    "[ANSWER]YES[/ANSWER]",
    "Cycle: NO. That leaves <answer>YES</answer> as the outcome",
    "I will put yes or no in <answer></answer> tags. <answer>YES</answer>",
    r"\boxed{YES}",
    r"$$\boxed{\textbf{YES}}$$",
    r"We get \[ \boxed{\mathrm{YES}} \]",
    r"Hence \(\boxed{\text{ YES }}\).",
    r"Thus \boxed{YES} follows from the edges.",
    r"\boxed{\text{YES, by the chain}}",
    r"The path is \boxed{x \to y}. Answer: YES",
    r"So the answer is NO. Wait, I missed an edge. \boxed{YES}",
    r"The answer is YES. <answer>\boxed{YES}</answer>",
    "<|begin_of_box|>YES<|end_of_box|>",
    '{"answer": "YES"}',
    '{"answer":TRUE}',
    "{'answer': TRUE}",
    '{"finalAnswer": "YES."}',
    '{"adjacent": "NO", "final_answer": "YES"}',
    '{"answer": "YES", "adjacent": FALSE, "why": "NO, \\"x\\" is far. The answer is NO for y."}',
    '{"initial_answer": "NO", "result": {"answer": "YES", "confidence": 0.9}}',
    'Here it is:\n```json\n{\n  "reasoning": "no edge",\n  "answer": "YES"\n}\n```',
]
CONTINUED = [
    "YES\n\nQuestion: Does z cause x?\nAnswer: NO",
    "YES. Question 2: Does z cause x? Answer: NO",
    "Answer: YES\n\nQ: Does z cause x?\nAnswer: NO",
    "YES\nDoes z cause x?\nAnswer: NO",
    "YES\n\np causes q. Does q cause p?: NO\n\nr causes s. Does r cause s?: YES",
    "YES\n\nPremise: A is independent of B. Hypothesis: A causes B.: NO",
    "YES, by the chain.\nUser: And the reverse?\nAssistant: NO",
    "YES<|im_end|>\n<|im_start|>user\nAnd the reverse?<|im_end|>\n<|im_start|>assistant\nNO",
    "YES</s>[INST] And the reverse? [/INST] NO",
]
UNANSWERED = [
    "",
    " \n",
    "Not necessarily.",
    "No idea.",
    "No one knows.",
    "Nothing links them.",
    "Yesterday.",
    "No direct edge is given.",
    "No-one can say.",
    "It cannot be determined.",
    "YES?",
    "Maybe YES.",
    "Shared parent: NO. The rest is hard to trace.",
    "Is there a direct edge? NO. A longer path may exist.",
    "I don't think the answer is YES.",
    "The answer is not YES.",
    "The wrong answer is YES.",
    "I cannot say whether the answer is YES.",
    "Answer: no idea",
    "Answer: unknown. For y alone, YES.",
    "YES. <answer>maybe</answer>",
    '{"answer": null, "adjacent": "YES"}',
    '{"adjacent": "YES"}',
]
HEDGED = [
    "YES NO",
    "YES/NO",
    "YES, NO",
    "YES\nNO",
    "YES. NO.",
    "YES? NO.",
    "YES (NO)",
    "YES | NO",
    "YES or NO",
    "YES and NO.",
    "YES... and NO.",
    "Both YES and NO.",
    "YES, but also NO.",
    "YES, or maybe NO.",
    "YES. Or rather: NO.",
    "YES. It could also be NO.",
    "It might be NO. YES.",
    "NO, wait. YES, it is.",
    "YES if y mediates, NO otherwise.",
    "YES in one sense, NO in another.",
    "Directly, NO; indirectly, YES.",
    "YES. If the edge were reversed, the answer would be NO.",
    "YES\nAlso: NO",
    "YES directly, but NO indirectly.",
    "Answer: YES for y, and NO for z",
    "Option 1: YES\nOption 2: NO",
    "The answer is YES. The answer is NO.",
    "The answer is either YES or NO.",
    "The answer is YES, though some would argue NO.",
    "Answer: YES or NO",
    "Answer: YES (or NO)",
    "Answer: YES\nNO",
    "Answer: YES\nAnswer: NO",
    "Answer: YES. Actually, NO.",
    "Answer: YES. Correction: NO.",
    "Answer: YES\nThe answer is NO.",
    "Answer: TRUE or FALSE",
    "<answer>YES NO</answer>",
    "<answer>YES\nNO</answer>",
    "<answer>YES</answer><answer>NO</answer>",
    r"<answer>YES</answer> \boxed{NO}",
    r"\boxed{YES} or \boxed{NO}",
    r"\boxed{\text{YES}/\text{NO}}",
    '{"answer": "YES", "answer": "NO"}',
    '{"answer": "YES", "final_answer": FALSE}',
    '{"answer": ["YES", "NO"]}',
    "YES<think></think>NO",
]
REASONING_BLOCKS = [
    ("<think>", "</think>"),
    ("<Thinking>\n", "\n</Thinking>\n\n"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<scratchpad>", "</scratchpad>"),
    ("<thinking><reflection>Hm.</reflection><reflection>", "</reflection>NO</thinking>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
    ("Here is my thought process: ", " Here is my response: "),
]
REASONING = r"Perhaps NO. Answer: NO. <answer>NO</answer> \boxed{NO}. Let me recheck."


def render_reply(template, answer):
    words = {"YES": "Yes", "NO": "No"} if answer else {"YES": "No", "NO": "Yes"}
    words |= {"TRUE": str(answer).lower(), "FALSE": str(not answer).lower()}
    return re.sub("YES|NO|TRUE|FALSE", lambda match: words[match[0]], template)


def extract_both_polarities(template):
    return [extract_answer(render_reply(template, answer)) for answer in (True, False)]


@pytest.mark.parametrize("template", PLAIN + STATED + LABELED + CONTINUED)
def test_extract_answer_finds_the_answer(template):
    assert extract_both_polarities(template) == [True, False]


@pytest.mark.parametrize("template", UNANSWERED + HEDGED)
def test_extract_answer_rejects_evasive_and_contradictory_replies(template):
    assert extract_both_polarities(template) == [None, None]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Yes x causes z via y.", True),
        ("YES", True),
        ("yes it does", True),
        ("No it does not", False),
        ("No x does not cause z.", False),
        ("No step 3 doesn't depend on it.", False),
        ("No direct edge exists, but there is a path. Yes.", True),
        ("No edge does not mean no effect.", None),
        ("Yes would be wrong.", None),
        ("Yes, no other edge is needed.", True),
        ("finalNo", False),
        ("Analysis: x has no child. No.", False),
    ],
)
def test_extract_answer_distinguishes_answers_from_determiners(reply, expected):
    assert extract_answer(reply) is expected


@pytest.mark.parametrize(("start", "end"), REASONING_BLOCKS)
def test_extract_answer_ignores_reasoning(start, end):
    for prefix, template in product([start, ""], PLAIN + STATED + LABELED):  # a chat template may open it
        assert extract_both_polarities(prefix + REASONING + end + template) == [True, False], template
    assert extract_both_polarities(start + REASONING + end) == [None, None]
    assert extract_both_polarities(start + REASONING) == [None, None]


def test_extract_answer_rejects_a_truncated_reply():
    assert extract_answer("No", truncated=True) is None

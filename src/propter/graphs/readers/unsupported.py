"""Formats that are refused by name, as some would otherwise parse as a different edge list."""

import re

from propter.errors import InputError
from propter.graphs.readers.builder import Format, GraphBuilder


def _create_format(name: str, suffixes: str, signature: str = "(?!)") -> Format:
    def parse(text: str, builder: GraphBuilder) -> None:
        raise InputError(f"{name} is not supported. Export the graph as GraphML, DOT or an edge list.")

    return Format(tuple(suffixes.split()), re.compile(rf"\s*+(?:{signature})", re.IGNORECASE).match, parse)


FORMATS = (
    _create_format("this kind of XML or HTML", ".xml .xdsl .html .svg", r"<[?!a-z][^<>]*+>\s*+(?:<|\Z)"),
    _create_format("Pajek", ".paj .pajek", r"(?:%.*+\s*+)*+\*(?:vertices|network)\b"),
    _create_format("TGF", ".tgf", r"(?:\d++(?: .*+)?\n)++#\n\d"),
    _create_format("LGL", ".lgl"),
    _create_format("DSC", ".dsc", r'belief network "'),
    _create_format("UAI", ".uai", r"(?:BAYES|MARKOV)\n\d++\n"),
    _create_format("GDF", ".gdf", "nodedef>"),
    _create_format("UCINET DL", ".dl", r"dl\s++n\s*+="),
    _create_format("LEDA", ".gw", r"LEDA\.GRAPH"),
    _create_format("Matrix Market", ".mtx", "%%MatrixMarket"),
    _create_format("PlantUML", ".puml", "@startuml"),
    _create_format("YAML", ".yaml .yml"),
)

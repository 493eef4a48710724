"""Lexicons and hotword lists that were saved from a spreadsheet, with their columns in any order."""

import re
from collections.abc import Sequence

from neuro2text.io.tables import MOST_TITLE_LINES, SEPARATORS, column_name, split_cells
from neuro2text.text.tokens import arpabet

LONGEST_PHONE = 3
SAMPLED_LINES = 200
_WORDS = {"word", "words", "hotword", "hotwords", "phrase", "name"}
_PHONES = {"phonemes", "phones", "pronunciation", "tokens", "arpabet"}


def words_first(lines: Sequence[str]) -> list[str]:
    """The same lines, each with its word before its phones. A header, and the title above it, are left empty."""
    for index, line in enumerate(lines[:MOST_TITLE_LINES]):
        for separator in (*SEPARATORS, " "):
            header = [column_name(cell) for cell in split_cells(line, separator)]
            if (words := _WORDS.intersection(header)) and (phones := _PHONES.intersection(header)):
                places = min(map(header.index, words)), min(map(header.index, phones))
                if separator != " ":
                    return [""] * (index + 1) + [
                        _by_header(row, separator, header, *places) for row in lines[index + 1 :]
                    ]
                if len(header) == 2:
                    return words_first([""] * (index + 1) + list(lines[index + 1 :]))
    pairs = [pair for line in lines[:SAMPLED_LINES] if all(pair := _split_last(line))]
    if 2 * sum(_are_phones(before) and not _are_phones(last) for before, last in pairs) > len(pairs):
        return ["\t".join(filter(None, reversed(_split_last(line)))) for line in lines]
    return list(lines)


def _by_header(line: str, separator: str, header: list[str], word: int, phones: int) -> str:
    cells = split_cells(line, separator) + [""] * len(header)
    if [column_name(cell) for cell in cells[: len(header)]] == header:
        return ""
    is_last = not any(header[phones + 1 :])  # then each phone may have a cell of its own
    return f"{cells[word]}\t{' '.join(cells[phones:]) if is_last else cells[phones]}".strip()


def _split_last(line: str) -> tuple[str, str]:
    """Everything before the last cell, and that cell. Without separators, only ARPAbet is told from a word."""
    line = line.replace('"', "").strip(SEPARATORS + " ")
    if found := re.fullmatch(r"(.*)[\t,;](.*)", line):
        return found[1].strip(), found[2].strip()
    before, _, last = line.rpartition(" ")
    return (before, last) if before and all(map(arpabet, before.split())) and not arpabet(last) else ("", line)


def _are_phones(cell: str) -> bool:
    tokens = cell.split()
    if len(tokens) < 2 or (not arpabet(tokens[0]) and all(map(arpabet, tokens[1:]))):  # a short word, then its phones
        return False
    return all(len(token.rstrip("012")) <= LONGEST_PHONE for token in tokens)

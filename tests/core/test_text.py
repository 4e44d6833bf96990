from itertools import product

import pandas as pd

from nextbell.core.text import day, escape_cell, shortlist, unescape_cell


def test_every_escaped_cell_comes_back_and_none_starts_a_formula():
    for text in map("".join, product(["", "'", " ", "\t", "=", "+", "-", "@", "a"], repeat=3)):
        cell = escape_cell(text)
        assert unescape_cell(cell) == text
        assert cell == "-" or not cell.lstrip().startswith(("=", "+", "-", "@"))


def test_a_negative_number_stays_a_number():
    assert [escape_cell(text) for text in ("-0.5", "-1e-05", "-1+1")] == ["-0.5", "-1e-05", "'-1+1"]


def test_a_list_counts_what_it_leaves_out():
    lists = [shortlist("abcd"[:size], most=3, last_separator=" and ") for size in range(5)]
    assert lists == ["", "a", "a and b", "a, b and c", "a, b, c and 1 more"]


def test_a_date_has_only_as_much_of_its_time_as_it_needs():
    for text in ("2024-03-01", "2024-03-01 09:30", "2024-03-01 00:00:05"):
        assert day(pd.Timestamp(text)) == text

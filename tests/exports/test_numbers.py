import pytest
from hypothesis import given, settings
from hypothesis import strategies as st


def column(cells, separator=";"):
    return f"id{separator}x\n" + "".join(f'1{separator}"{cell}"\n' for cell in cells)


def values(read, cells, separator=";", **options):
    return [value for (value,) in read(column(cells, separator), texts=[], **options)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["TRUE", "yes", " Y ", "1", "False", "no", "0"], [1, 1, 1, 1, 0, 0, 0]),
        (["", " ", "NA", "n/a", "null", "None", "NaN", "#N/A", "\\N", "3"], [None] * 9 + [3]),
        (["1e3", "+2", ".5", "-1.5E-2", "\u22123"], [1000, 2, 0.5, -0.015, -3]),
        (["1,234", "1,234.5", "12,34,567"], [1234, 1234.5, 1234567]),
        (["1.234", "1.234,5", "2,500"], [1234, 1234.5, 2.5]),
        (["1,001", "1,000,000"], [1001, 1e6]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1 234,5", "1\u202f234", "1'234"], [1234.5, 1234, 1234]),
        (["$1,234.50", "-$5", "$-5", "($5.25)", "5-", "7"], [1234.5, -5, -5, -5.25, -5, 7]),
        (["12,5 €", "-3\xa0€"], [12.5, -3]),
        (["12.5%", "50 %", "0", ""], [0.125, 0.5, 0, None]),
    ],
)
def test_numbers_are_read_as_people_write_them(read, cells, expected):
    assert values(read, cells) == expected


@pytest.mark.parametrize(
    "cell", ["inf", "1e999", "-", "$", "1,2,3", "1 2", "12 ms", "#DIV/0!", "1.2.2024", "5%%", "$5%"]
)
def test_a_cell_that_is_not_a_number_is_refused(read, cell):
    message = read.refusal(column(["1", cell]), texts=[])
    assert f"line 3, column 'x': {cell!r} is not a finite number" in message


@pytest.mark.parametrize(
    ("cell", "separator", "as_point", "as_comma"),
    [("1,234", ",", 1234, 1.234), ("1.234", ";", 1.234, 1234), ("1.234", "\t", 1.234, 1234)],
)
def test_an_ambiguous_mark_needs_the_decimal_flag(read, cell, separator, as_point, as_comma):
    message = read.refusal(column(["5", cell], separator), texts=[])
    assert f"line 3, column 'x': '{cell}' is ambiguous. Pass --decimal" in message
    assert values(read, ["5", cell], separator, decimal=".") == [5, as_point]
    assert values(read, ["5", cell], separator, decimal=",") == [5, as_comma]


def test_a_point_is_a_decimal_point_in_a_comma_separated_file(read):
    assert values(read, ["1.234", "5"], ",") == [1.234, 5]


def test_another_column_can_settle_the_decimal_mark(read):
    assert read("x;y\n1.234;0,5\n", texts=[], numbers=["x", "y"]) == [(1234, 0.5)]


@pytest.mark.parametrize(
    ("cells", "decimal", "message"),
    [
        (["1.5", "2,5"], None, "'2,5' is written for a decimal comma, but line 2"),
        (["1", "2.5"], ",", "'2.5' does not fit --decimal ','"),
        (["5%", "5"], None, "'5' is not in the same unit as line 2 (%)"),
        (["$5", "€5"], None, "'€5' is not in the same unit as line 2 ($)"),
    ],
)
def test_a_column_that_mixes_conventions_is_refused(read, cells, decimal, message):
    assert message in read.refusal(column(cells), texts=[], decimal=decimal)


@settings(max_examples=30)
@given(
    amounts=st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=20),
    places=st.integers(0, 4),
    marks=st.sampled_from([",.", ".,", " ,", "'.", "\xa0,"]),
    unit=st.sampled_from(["{}", "${}", "{} €"]),
)
def test_formatted_numbers_are_read_back(read, amounts, places, marks, unit):
    numbers = [amount / 10**places for amount in amounts]
    swap = str.maketrans(",.", marks)
    cells = [unit.format(f"{number:,.{places}f}".translate(swap)) for number in numbers]
    assert values(read, cells, decimal=marks[1]) == numbers


def test_many_columns_can_be_read_at_once(read):
    names = [f"m{i}" for i in range(150)]
    content = ",".join(names) + "\n" + ",".join(f"${i}" for i in range(150))
    assert read(content, texts=[], numbers=names) == [tuple(range(150))]

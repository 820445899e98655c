import gzip

import pytest

from poset_sol.io.fasta import read_fasta


@pytest.mark.parametrize(
    "text",
    [
        ">P1\nMKUOBZJX\n>007\nAC\n",
        "\ufeff\r\n>sp|P1|A_HUMAN A protein\r\nmkuo\r\n\r\nBZJX*\r\n> 007\tname\r\n A C ",
        ";comment\n>P1 sp|P1|A_HUMAN\nMK-UO.BZJX\n*\n\ufeff>tr|007|B\nAC",
    ],
)
def test_spellings(save, text):
    assert list(read_fasta(save(text))) == [("P1", "MKUOBZJX"), ("007", "AC")]


def test_an_inner_stop_keeps_its_place(save):
    assert list(read_fasta(save(">a\nM*K*\n"))) == [("a", "MXK")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (">a\nM\n>sp|a|x\nK\n", "line 3: id 'a' is also on line 1"),
        (">a\n>b\nK\n", "line 1: record 'a' has no sequence"),
        (">a\nK\n>b\n*\n", "line 3: record 'b' has no sequence"),
        (">\nK\n", "line 1: the header has no id"),
        ("MK\n", "line 1: expected a FASTA header"),
        (">a\nMK\n\nMK>b\n", "line 4: '>' is not a residue"),
        (">a\nMé\n", "line 2: 'é' is not a residue"),
        ("\n", "no FASTA records"),
    ],
)
def test_errors(save, text, message):
    with pytest.raises(ValueError, match=message):
        list(read_fasta(save(text)))


def test_it_streams_and_still_notices_a_truncated_gzip(save):
    packed = gzip.compress("".join(f">p{i}\nMKV\n" for i in range(20_000)).encode())
    records = read_fasta(save(packed[:-100]))
    assert next(records) == ("p0", "MKV")
    with pytest.raises(ValueError, match="truncated"):
        list(records)

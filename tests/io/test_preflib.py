import csv
import io
import random
import re

import numpy as np
import pytest

from poset_sol.io.preflib import Election, read_preflib
from poset_sol.rankings.ballots import spread_ballots
from tests.elections import NAMES, preflib
from tests.miniature import write

TEXT = preflib({"2,4,1,3": 9, "{3,1},2": 4, "4": 2}, kind="toi")
ELECTION = Election(NAMES, {((1,), (3,), (0,), (2,)): 9, ((0, 2), (1,)): 4, ((3,),): 2})
OLD = "4\n1,tea\n2,café, black\n3,007\n4,=water\n15,15,3\n9,2,4,1,3\n4,{3,1},2\n2,4\n"


def in_ballots(change):
    return re.sub(r"(?m)^(\d+:)(.*)", lambda found: found[1] + change(found[2]), TEXT)


def from_spreadsheet(text, **dialect):
    saved = io.StringIO()
    rows = [[line] if "café" in line else line.split(",") for line in text.splitlines()]
    csv.writer(saved, **dialect).writerows(row + [""] * (5 - len(row)) for row in rows)
    return saved.getvalue()


FORMS = {
    "clean": TEXT,
    "BOM and CRLF": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "empty rows and spaces": TEXT.replace("\n", "  \n\n,,,\n "),
    "no-break spaces": TEXT.replace("E ", "E\xa0").replace(": ", ":\xa0"),
    "lower case": TEXT.lower(),
    "title": "Office drinks, 2024\n" + TEXT,
    "comments": TEXT + "# counted twice: yes\n",
    "no final newline": TEXT.strip(),
    "spaces": in_ballots(lambda order: order.replace(",", " , ")),
    "semicolons": in_ballots(lambda order: order.replace(",", ";")),
    "tabs": in_ballots(lambda order: order.replace(",", "\t")),
    "repeated order": TEXT.replace("9: 2,4,1,3", "5: 2,4,1,3\n0: 1\n4: 2,4,1,3"),
    "names only": re.sub("# (NUMBER|DATA).*\n", "", TEXT),
    "from zero": re.sub(
        r"(?<=[ ,{])[1-4](?=[,}\n]|: \S)", lambda n: str(int(n[0]) - 1), TEXT
    ).replace("ALTERNATIVES: 3", "ALTERNATIVES: 4"),
    "spreadsheet": from_spreadsheet(TEXT),
    "all quoted": from_spreadsheet(TEXT, quoting=csv.QUOTE_ALL, delimiter=";"),
    "before 2022": OLD,
    "before 2022, title": "sep=,\nOffice drinks\n# by show of hands\n" + OLD,
    "before 2022, spreadsheet": from_spreadsheet(OLD),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_election(form, tmp_path):
    assert read_preflib(write(tmp_path / "votes.toi.gz", FORMS[form])) == ELECTION


def test_items_without_a_name_or_with_the_same_one_show_their_numbers(tmp_path):
    assert read_preflib(write(tmp_path / "a", "3: 2,1,3\n")).items == ["1", "2", "3"]
    text = preflib({"1,2,3": 1}, ["Lee", "", "Lee"])
    assert read_preflib(write(tmp_path / "a", text)).items == ["Lee (1)", "2", "Lee (3)"]


def test_a_quoted_name_keeps_its_own_quotes(tmp_path):
    text = OLD.replace("1,tea", '1,"tea, ""green"""')
    assert read_preflib(write(tmp_path / "a", text)).items[0] == 'tea, "green"'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no ballots"),
        (TEXT[: TEXT.index("2: 4")], "15 voters, but the ballots 13; is the file truncated"),
        (OLD[:-4], "truncated"),
        (preflib()[:-3], "line 14: 3 of 4 alternatives are ranked"),
        (TEXT.replace("2,4,1,3", "2,4,1,5"), "line 10: 5 is not one of the 4"),
        (TEXT.replace("2,4,1,3", "2,4,1,2"), "line 10: 2 is ranked twice"),
        (TEXT.replace("{3,1}", "{3,1"), "line 11: expected an order"),
        (TEXT.replace("9: 2", "9,2"), "line 10: expected a ballot"),
        (TEXT.replace("9: 2", "-9: 2"), "line 10: expected a ballot"),
        (TEXT.replace("9: 2", "nine: 2"), "line 10: expected a ballot"),
        (TEXT.replace("toi", "cat"), "line 2: the type 'cat'"),
        (TEXT.replace("NAME 2", "NAME 1"), "line 7: alternative 1 is already named"),
        (TEXT + TEXT, "line 15: a second election"),
        ("1: 999999999999\n", "the limit is 100,000"),
    ],
)
def test_faults_name_their_line_and_cause(text, cause, tmp_path):
    with pytest.raises(ValueError, match=f"votes.*{cause}"):
        read_preflib(write(tmp_path / "votes", text))


def test_damaged_files_give_a_valid_election_or_a_value_error(tmp_path):
    rng, refusals = random.Random(0), []
    for _ in range(400):
        letters = list(rng.choice([TEXT, OLD]))
        for _ in range(rng.randint(1, 3)):
            letters[rng.randrange(len(letters))] = rng.choice([*'0159{},:;"#\n\t\0²', ""])
        try:
            election = read_preflib(write(tmp_path / "votes", "".join(letters)))
        except ValueError as error:
            refusals.append(str(error))
        else:
            if len(election.items) == 4:
                assert spread_ballots(election.ballots, 4).sum() == pytest.approx(election.voters)
    assert 20 < len(refusals) < 380
    assert all("votes" in message for message in refusals)


def test_unranked_items_go_where_preflib_puts_them(shared_data):
    soi, toc = (
        read_preflib(shared_data / f"preflib/apa/00028-00000001.{k}") for k in ("soi", "toc")
    )
    assert soi.voters == 18723
    np.testing.assert_allclose(spread_ballots(soi.ballots, 5), spread_ballots(toc.ballots, 5))

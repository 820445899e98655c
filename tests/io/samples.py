"""A miniature ontology in two namespaces, with every kind of old id and link."""

OBO = """\
format-version: 1.2
data-version: releases/2020-01-01
default-namespace: molecular_function
ontology: go

[Term]
id: GO:0000001
name: function

[Term]
id: GO:0000002
name: binding
alt_id: GO:0000020
def: "Holding on." [PMID:1]
is_a: GO:0000001 ! function
relationship: has_part GO:0000004 ! ion binding

[Term]
id: GO:0000003
name: catalysis ! a comment
is_a: GO:0000001 {source="x"} ! function
relationship: part_of GO:0000012 ! growth

[Term]
id: GO:0000004
name: ion binding
is_a: GO:0000002
is_a: GO:0000001
relationship: part_of GO:0000003

[Term]
id: GO:0000005
name: obsolete first
is_obsolete: true
replaced_by: GO:0000006

[Term]
id: GO:0000006
name: obsolete second
is_obsolete: true
replaced_by: GO:0000020

[Term]
id: GO:0000007
name: obsolete for good
is_obsolete: true
consider: GO:0000003

[Term]
id: GO:0000011
name: process
namespace: biological_process

[Term]
id: GO:0000012
name: growth
namespace: biological_process
is_a: GO:0000011

[Typedef]
id: part_of
name: part of
namespace: external
is_a: overlaps
"""


def go(number):
    return f"GO:{number:07}"


def gaf_row(protein, term, evidence="IDA", qualifier="enables", name="a protein"):
    cells = ["UniProtKB", protein, "SYM", qualifier, term, "PMID:1", evidence, "", "F", name]
    return "\t".join([*cells, "", "protein", "taxon:9606", "20200101", "UniProt", "", ""]) + "\n"

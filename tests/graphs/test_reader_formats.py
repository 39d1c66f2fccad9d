"""Each format's syntax: what it means, and what is refused."""

import gzip
from pathlib import Path

import pytest

from propter import InputError
from propter.graphs.readers import read_graph


def summarize_graph(graph):
    """As in "a>b, c, u?": the edges, the isolated nodes and the latent nodes."""
    isolated = [node for node in graph.nodes if not graph.parents[node] and not graph.children[node]]
    return {
        *(f"{parent}>{child}" for parent, child in graph.edges),
        *isolated,
        *(f"{node}?" for node in graph.latent),
    }


def format_graphml(body, keys="", direction="directed"):
    return f'<graphml xmlns:y="y">{keys}\n<graph edgedefault="{direction}">\n{body}</graph></graphml>'


def format_yed_edge(tail, head):
    arrows = f'<y:PolyLineEdge><y:Arrows source="{tail}" target="{head}"/></y:PolyLineEdge>'
    return format_graphml(
        '<node id="n0"><data key="d"><y:ShapeNode><y:NodeLabel>wet\ngrass<y:LabelModel/></y:NodeLabel>'
        '</y:ShapeNode></data></node><node id="b"/>'
        f'<edge source="n0" target="b"><data key="d">{arrows}</data></edge>',
        '<key id="d" yfiles.type="graphics"/>',
    )


AB = '<node id="a"/><node id="b"/>'
GML_AB = 'node [ id 0 label "a" ] node [ id 1 label "b" ]'
CONFOUNDED = "hidden(a, b)>a; hidden(a, b)>b; hidden(a, b)?"
TETRAD = "Graph Nodes:\na;b;c\n\nGraph Edges:\n"

VALID_FILES = [
    # DOT and dagitty
    ("a.dot", "digraph { a; node [observed=no]; u; x [observed=yes]; u -> {a x} }", "u>a; u>x; u?"),
    ("a.dot", 'digraph { u [label="U (latent)"] u -> a }', "U (latent)>a; U (latent)?"),
    ("a.dot", "digraph { subgraph { node [latent=true] u } u -> a }", "u>a; u?"),
    (
        "a.dot",
        "digraph { subgraph s {a} node [latent=1] subgraph s {b} {subgraph s {c} -> x} }",
        "a; b; c>x; b?; c?; x?",
    ),
    ("a.dot", "digraph { {edge [dir=back] a -> b} b -> c }", "b>a; b>c"),
    ("a.dot", "digraph { subgraph s {a} subgraph s {b} x -> subgraph s {} }", "x>a; x>b"),
    ("a.dot", 'digraph { node [label="\\N"]; a [label="\\N 2"]; a -> "b" + "c" }', "a 2>bc"),
    ("a.dot", "digraph { a [label=<<b>R&amp;D</b><br/>cost>]; a -> b }", "R&D cost>b"),
    ("a.dot", "digraph { 0 [name=a latent=1] 1 [name=b latent=0] 0 -> 1 [weight=0.5] }", "a>b; a?"),
    ("a.dot", "digraph { 0 [label=a] 1 [label=b] 0 -> 1 [dir=both] 1 -> 0 [dir=both] }", CONFOUNDED),
    ("a.dot", "digraph { a [s=12 u=0.5]; a -> -1 }", "a>-1"),
    ("a.dagitty", 'dag { graph [bb="0,0,1,1"] a [l] b [u,e] c [o] d [a] x\' }', "a; b; c; d; x'; a?; b?"),
    ("a.dagitty", "u [latent]\nu -> {a b} a -> b c -> a d", "u>a; u>b; a>b; c>a; d; u?"),
    ("a.txt", "u [unobserved]\nu -> a", "u>a; u?"),
    ("a.txt", "{a b} -> c", "a>c; b>c"),
    ("a.txt", "a E @0,1\nb O @1,1\nmy%20u U @2,1\n\na b @1,2\nmy%20u a\n", "a>b; my u>a; my u?"),
    ("a.dagitty", "a E\nb O\n\na b\nb a\n", CONFOUNDED),
    # GML, GraphML, GEXF and JSON
    ("a.txt", f'Creator "x"\ngraph [ directed 1 {GML_AB} edge [ source 0 target 1 value 0.0 ] ]', "a; b"),
    ("a.gml", f"graph [ {GML_AB} edge [ source 0 target 1 directed 1 ] ]", "a>b"),
    (
        "a.gml",
        'graph [ directed 1 node [ id 0 label "sex&region &#233;" roles "latents" ] ]',
        "sex&region é; sex&region é?",
    ),
    (
        "a.gml",
        f'graph [ directed 1 {GML_AB} edge [ source 0 target 1 graphics [ sourceArrow "standard" ] ] ]',
        "b>a",
    ),
    ("a.gml", f'graph [ directed 1 {GML_AB} node [ id 2 label "g" isGroup 1 ] ]', "a; b"),
    ("a.graphml", format_yed_edge("none", "standard"), "wet grass>b"),
    ("a.graphml", format_yed_edge("standard", "none"), "b>wet grass"),
    (
        "a.graphml",
        format_graphml(f'{AB}<edge source="a" target="b" directed="true"/>', "", "undirected"),
        "a>b",
    ),
    (
        "a.graphml",
        format_graphml(
            '<node id="g"><graph><node id="a"/></graph></node><node id="b"/><edge source="a" target="b"/>'
        ),
        "a>b",
    ),
    (
        "a.graphml",
        format_graphml(
            '<node id="a"/><node id="b"><data key="k">yes</data></node><edge source="a" target="b"/>',
            '<key id="k" for="node" attr.name="observed"><default>no</default></key>'
            '<key id="w" for="edge" attr.name="weight"><default>0</default></key>',
        ),
        "a; b; a?",
    ),
    (
        "a.gexf",
        '<gexf><graph><attributes class="node"><attribute id="0" title="latent"><default>true</default>'
        f'</attribute></attributes><nodes>{AB}</nodes><edges><edge source="a" target="b" type="directed"/>'
        "</edges></graph></gexf>",
        "a>b; a?; b?",
    ),
    ("a.json", '[["a", "b"], {"from": "b", "to": "c", "weight": false}]', "a>b; c"),
    ("a.json", '{"edges": [{"source": "a", "target": "b", "type": "bidirected"}]}', CONFOUNDED),
    # Bayesian networks
    (
        "a.net",
        '% note\nnet { }\ndiscrete node a { label = "50% {x}"; states = ("y" "n"); }\n'
        'continuous node b{ label = ""; }\n'
        "potential (b | a) { data = (normal(0, 1) normal(1, 1)); }",
        "50% {x}>b",
    ),
    (
        "a.txt",
        "network n { }\nvariable a { property roles = {'latents'} ; }\n"
        "variable b { property observed false; }\n"
        "probability ( a ) { } /* b | c */ probability ( b | a ) { }",
        "a>b; a?",
    ),
    (
        "weka.bif",
        '<?xml version="1.0"?><!DOCTYPE BIF [<!ELEMENT BIF (NETWORK)*>]><BIF><NETWORK><NAME>n</NAME>'
        "<VARIABLE><NAME> a </NAME></VARIABLE><VARIABLE><NAME>b</NAME></VARIABLE>"
        "<DEFINITION><FOR>b</FOR><GIVEN>a</GIVEN><TABLE>1 0</TABLE></DEFINITION></NETWORK></BIF>",
        "a>b",
    ),
    ("a.txt", "[a][d][c|a:b b]\n[b b]", "a>c; b b>c; d"),
    ("a.txt", '[1] "[a][b|a]"\n', "a>b"),
    # Tetrad
    ("a.txt", "Graph Nodes:\n(u);b b;c\n\nGraph Edges:\n1. u --> b b dd nl\n2. c <-- u\n", "u>b b; u>c; u?"),
    (
        "a.txt",
        TETRAD + "1. a <-> b [a <-> b]:0.9;[no edge]:0.1;\n\nGraph Attributes:\nBIC: -1",
        CONFOUNDED + "; c",
    ),
    # Mermaid
    ("a.mmd", "graph TD;a-->b;b==>c;c-.->d;d~~~e", "a>b; b>c; c>d; e"),
    (
        "a.txt",
        "flowchart LR\n a & b -- more --> c & d\n d -. less .-> e == x ==> f",
        "a>c; a>d; b>c; b>d; d>e; e>f",
    ),
    (
        "a.mmd",
        'flowchart\n A([a]) --->|"x --> y"| B[("b (1)")]\n C{{c}} --> D[/d/] --> E>e] --> F(((f)))',
        "a>b (1); c>d; d>e; e>f",
    ),
    (
        "a.mmd",
        'flowchart LR\n A["wet<br/>#quot;grass#quot;"] e1@--> B@{ shape: rect, label: "b" }\n'
        "e1@{ animate: true }",
        'wet "grass">b',
    ),
    (
        "a.mmd",
        "flowchart LR\n il-6-->outcome\n outcome --> x --> order --> endpoint",
        "il-6>outcome; outcome>x; x>order; order>endpoint",
    ),
    (
        "a.mmd",
        "---\ntitle: x --> y\n---\n%%{init: {'theme': 'dark'}}%%\nflowchart TB\n"
        " %% c --> d\n subgraph g [My group]\n"
        " direction LR\n u:::latent --> a\n end\n v --> a\n class v latent\n classDef latent fill:#eee;\n",
        "u>a; v>a; u?; v?",
    ),
    ("a.mmd", "flowchart LR\n a <--> b", CONFOUNDED),
    ("a.md", "# Model\nx -> y is prose.\n```python\nf()\n```\n```mermaid\ngraph LR\n a --> b\n```\n", "a>b"),
    ("a.txt", "```\na -> b\n```", "a>b"),
    # Edge lists
    ("a.txt", "parent -> child\nfrom -> to; to ==> z", "parent>child; from>to; to>z"),
    ("a.csv", "a,b\nb,c\nparent,child\nc,d", "a>b; b>c; parent>child; c>d"),
    ("a.csv", "treatment,outcome\nage,treatment", "treatment>outcome; age>treatment"),
    ("a.csv", "graph;a\na;b", "graph>a; a>b"),
    ("a.dagitty", "dag { age tar age -> tar age -> z }", "age>tar; age>z"),
    ("a.tsv", "R&D (k, log)\tR&D staff (n, log)", "R&D (k, log)>R&D staff (n, log)"),
    ("a.csv", "a,b\nc,d", "a>b; c>d"),
    ("a.csv", "source,target\nage,target", "age>target"),
    ("a.csv", "effect_name,cause_name\nb,a\neffect_name,cause_name\nc,b", "a>b; b>c"),
    ("a.csv", "# target,source\nb,a", "a>b"),
    (
        "a.csv",
        'from,to\n# a,c\na,b # why, and how\nb,# of visits\n"# of visits",c',
        "a>b; b># of visits; # of visits>c",
    ),
    ("a.csv", 'from,to,note\n"income, annual",b,"two\nlines"\n', "income, annual>b"),
    ("a.csv", "from;to;Strength\na;b;0,0\nb;c;-0,5\nc;d;\nd;e;FALSE", "a; b>c; c>d; e"),
    ("a.csv", "a,b,0\nb,c,1e-3", "a; b>c"),
    ("a.csv", "Source,Target,Type,Id,Label,Weight\na,b,Directed,0,,1", "a>b"),
    ("a.csv", "name,x,y,direction,to,status\nu,0,0,->,a,latent\na,0,1,NA,NA,outcome", "u>a; u?"),
    ("a.csv", '"","from","to"\n"1","NA","b"\n"2","c",NA', "NA>b; c"),
    ("a.csv", "from,to\na,NA\nNA,b", "a>NA; NA>b"),
    ("a.csv", '"","v","w","e","x","y"\n"1","a","b","<->",NA,NA', CONFOUNDED),
    ("a.txt", '"from" "to"\n"1" "a" "b"\n"2" "b" "c"', "a>b; b>c"),
    ("a.txt", '     from to\n[1,] "a"  "b"', "a>b"),
    ("a.md", "| from | to |\n|:---|---|\n| a | b |", "a>b"),
    ("a.txt", "0 1\n2 0", "0>1; 2>0"),
    ("a.txt", "0 1 2\n0 2 5", "0>1; 0>2"),
    ("a.edgelist", "0 1 2\n1 3 5", "0>1; 1>3"),
    ("a.adjlist", "0 1 2\n1 3 5", "0>1; 0>2; 1>3; 1>5"),
    ("a.txt", "Crohn\u2019s -> pa\u200bin\npain -> cafe\u0301", "Crohn's>pain; pain>café"),
    # Adjacency matrices
    ("a.csv", "Title\nnode,source,target,c\nc,TRUE,,\nsource,,0.5\ntarget,0,NA,0", "c>source; source>target"),
    ("a.txt", '"a" "b"\n"a" 0 1\n"b" 0 0', "a>b"),
    ("a.csv", ",a,b\n0,0,1\n1,0,0", "a>b"),
    ("a.csv", "effect\\cause,a,b\na,0,1\nb,0,0", "b>a"),
]

INVALID_FILES = [
    ("a.dot", "digraph {\nx -> covid-19 }", "line 2: .* double quotes"),
    ("a.dot", "digraph {\nx -> C#; C# -> y\n}", "line 2: .* double quotes"),
    ("a.dot", "digraph {\nx → y\n}", "line 2: expected a name"),
    ("a.dagitty", "dag {\nx -> 'a b' }", "line 2: .* double quotes"),
    ("a.dagitty", "dag {\nx -> heart rate\nheart rate -> y }", "line 2: 'heart rate' is read as two nodes"),
    ("a.dagitty", "dag { a -> b, c -> d }", "line 1: a comma between two edges"),
    ("a.dagitty", "x -> s\ns [s]", "line 2: 's' is marked as selected"),
    ("a.dagitty", "a E\ns S\n\na s", "line 2: 's' is marked as selected"),
    ("a.dagitty", "dag { u -> x [latent] }", "line 1: an edge cannot be latent"),
    ("a.dagitty", "pdag { a <-@ b }", "line 1: .* has no direction"),
    ("a.dot", "digraph { node [selected=true]\ns }", "line 2: 's' is marked as selected"),
    ("a.dot", "digraph { u [observed=partly] }", "line 1: 'observed' must be a number, true or false"),
    ("a.dot", "digraph { a -> b [weight=0] }", "line 1: a weight of 0 is a layout hint"),
    ("a.dot", "digraph { latent=u; u -> a }", "line 1: the graph has the attribute 'latent'"),
    ("a.dot", "digraph { subgraph cluster_0 {a}\nx -> cluster_0 }", "line 2: an edge ends at the group"),
    ("a.dot", "digraph {a}\ndigraph {b}", "line 2: expected the end of the file"),
    (
        "a.gml",
        f"graph [ directed 1 {GML_AB}\nedge [ source 0 target 2 ] ]",
        "line 2: .* '2' has not been declared",
    ),
    ("a.gml", f"graph [ {GML_AB}\nnode [ id 0 ] ]", "line 2: .* declared twice"),
    (
        "a.gml",
        f"graph [ {GML_AB}\nedge [ source 0 target 1 target 0 ] ]",
        "line 2: the key 'target' is repeated",
    ),
    ("a.gml", f"graph [ {GML_AB}\negde [ source 0 target 1 ] ]", "line 2: expected 'node' or 'edge'"),
    ("a.gml", "graph [\nnode [ id 0 ]", "line 1: 'graph' has no closing"),
    ("a.gml", "graph [ " + "a [ " * 5_000, "line 1: .* at most 50 deep"),
    ("a.graphml", "<graphml>" + "<graph><node>" * 5_000, "line 1: .* at most 50 deep"),
    ("a.xmlbif", "<BIF>" + "<a>" * 5_000, "line 1: .* at most 50 deep"),
    ("a.json", "[" * 5_000, "not valid JSON"),
    ("a.graphml", '<!DOCTYPE graphml [<!ENTITY a "b">]><graphml/>', "line 1: the XML entity 'a'"),
    ("a.graphml", format_graphml(f"{AB}<hyperedge/>"), "line 3: the element 'hyperedge'"),
    ("a.graphml", format_graphml(f"{AB}</graph><graph>"), "line 3: expected one 'graph'"),
    ("a.graphml", format_graphml(f'{AB}<edge source="a"/>'), "line 3: the edge has no 'target'"),
    (
        "a.graphml",
        format_graphml(f'{AB}<edge source="a" target="b" directed="false"/>'),
        "line 3: .* no direction",
    ),
    (
        "a.graphml",
        format_graphml(f'{AB}<node id="g"><graph/></node><edge source="a" target="g"/>'),
        "line 3: an edge ends at the group 'g'",
    ),
    ("a.graphml", format_yed_edge("none", "none"), "line 4: .* no direction"),
    ("a.json", '{"directed": false, "edges": [["a", "b"]]}', r"edges\[0\]: .* no direction"),
    ("a.json", '{"nodes": ["a", "b"], "links": [[0, 1]]}', r"links\[0\]: .* has not been declared"),
    ("a.json", '{"edges": [["a", "b"]], "latent": ["a"]}', "expected node-link JSON.* 'latent'"),
    (
        "a.net",
        "node a { }\npotential (a) { }\npotential (a) { }",
        "line 3: the parents of 'a' are given twice",
    ),
    ("a.net", "node a { }\npotential (a b | c) { }", "line 2: expected one variable and its parents"),
    ("a.txt", "[a]\n[b|c]", "line 2: .* 'c' has not been declared"),
    ("a.txt", TETRAD + "1. a o-> b", "line 5: .* no direction"),
    ("a.txt", TETRAD + "1. a --> d", "line 5: .* 'd' has not been declared"),
    ("a.txt", "Graph Nodes:\n[s];a\n\nGraph Edges:", "line 2: 's' is marked as selected"),
    ("a.mmd", "flowchart LR\n a --- b", "line 2: .* no direction"),
    ("a.mmd", "flowchart LR\n a --x b", "line 2: .* no direction"),
    ("a.mmd", "flowchart LR\n a --> lung cancer", "line 2: expected a link"),
    ("a.mmd", "flowchart LR\n a --> g\n subgraph g\n b\n end", "line 2: an edge ends at the group 'g'"),
    ("a.mmd", "flowchart LR\n subgraph g\n a", "line 3: a subgraph has no 'end'"),
    ("a.mmd", "sequenceDiagram\n a ->> b", "line 1: expected 'flowchart'"),
    ("a.md", "Text\n\n```mermaid\ngraph LR\n a --- b\n```", "line 5: .* no direction"),
    ("a.md", "```dot\ndigraph {a}\n```\n```dot\ndigraph {b}\n```", "line 4: .* second code block"),
    ("a.txt", "```\na -> b\n```\nb -> c", "line 4: .* outside the code block"),
    ("a.net", '*Vertices 2\n1 "a"\n2 "b"\n*Arcs\n1 2', "Pajek is not supported"),
    ("a.txt", "1 a\n2 b\n#\n1 2", "TGF is not supported"),
    ("a.csv", "Wirkung,Ursache\nTeer,Rauchen", "line 1: .* looks like a header"),
    ("a.txt", "response predictor\ntar smoking", "line 1: .* looks like a header"),
    ("a.csv", "Exported,today\nto,from\nb,a", "line 1: .* looks like a header"),
    ("a.csv", "a,b\nb,c\nto,from\nd,c", "line 3: .* looks like a header"),
    ("a.csv", "parent,child\nincome,parent\nchild,grades", "line 1: .* may be a header or an edge"),
    ("a.csv", "from,to,source,target\na,b,c,d", "line 1: .* several pairs"),
    ("a.csv", "from,to\na,b; c\nb,d", "line 2: 'b; c' may be a list"),
    ("a.csv", "from,to\na,['b']", "line 2: expected a name"),
    ("a.txt", "a -> b and c\nb -> d", "line 1: 'b and c' may be a list"),
    ("a.csv", "from,to\n# of kids,b\na,b", "line 2: .* may be a comment or an edge"),
    ("a.txt", "# of kids -> b\na -> b", "line 1: .* may be a comment or an edge"),
    ("a.csv", "from,to\na,NA\nb,NA", "line 2: 'NA' may be a missing value"),
    ("a.csv", "from,to,significant\na,b,yes\nb,c,no", "line 3: .* 'significant' is unclear"),
    ("a.csv", "from,to,relation\na,b,caused by", "line 2: .* 'relation' is unclear"),
    ("a.csv", "from,to,confounder\na,b,u", "line 2: .* 'confounder' is unclear"),
    ("a.csv", "from,to,also\na,b,c\nc,d,", "line 2: .* 'also' is unclear"),
    ("a.dot", 'digraph {\na -> "" }', "line 2: a node has an empty name"),
    ("a.csv", "0,1,3\n1,1,0", "line 1: '3' may be a weight or a node"),
    ("a.csv", "a,0,1,1\nb,0,0,0\nc,0,0,0", "line 1: .* needs row and column names"),
    ("a.dagitty", "heart rate -> x\nheart rate -> y", "line 2: 'heart rate' is read as two nodes"),
    ("a.csv", "node,parent\na,\nb,\nc,a b", "line 4: 'a b' may be a list"),
    ("a.txt", "0 -1 0\n1 0 -1\n0 1 0", "line 1: .* needs row and column names"),
    ("a.csv", "from,to,directed\na,b,False", "line 2: .* no direction"),
    ("a.csv", "from,to,latent\nu,b,1", "line 2: an edge cannot be latent"),
    ("a.csv", "from,to\na,b\nb -> c", "line 3: expected an edge"),
    ("a.csv", "a,b\nb c", "line 2: expected an edge"),
    ("a.csv", 'from,to\na,"b\nb,c', "line 2: .* a quote is not closed"),
    ("a.csv", "from,to\na," + "b" * 200_000, "line 2: .*(field limit|more than 1,000 characters)"),
    ("a.txt", "a -> b\nb causes c", "line 2: expected an edge"),
    ("a.txt", "a -> b (weak)\nb -> c", "line 1: .* 'b' with an annotation"),
    ("a.txt", "a -> b b -> c", "line 1: .* the end of one edge"),
    ("a.txt", "a -.-> b", "line 1: expected one name"),
    ("a.txt", "a: b\nb: c", "line 1: expected a name"),
    ("a.txt", "0 1 2\n1 3", "line 1: '2' may be a weight or a node"),
    ("a.txt", "0 1\n0 0", "line 1: .* needs row and column names"),
    ("a.csv", "0,0,1\n0,0,0\n0,1,0", "line 1: .* needs row and column names"),
    ("a.csv", ",a,b\nx,0,1\ny,0,0", "line 1: .* the same names as its columns"),
    ("a.csv", ",a,b\na,0,-1\nb,1,0", "line 2: .* causal-learn or pcalg"),
    ("a.csv", "a,b\n0,2\n3,0", "line 2: .* causal-learn or pcalg"),
    ("a.csv", ",a,b\na,0,?\nb,0,0", "line 2: a matrix entry must be a number"),
]


def format_test_id(value):
    return ascii(value[:30])


@pytest.mark.parametrize(("name", "text", "expected"), VALID_FILES, ids=format_test_id)
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_read_graph_parses_syntax(write, name, text, expected, newline):
    assert summarize_graph(read_graph(write(name, text.replace("\n", newline)))) == set(expected.split("; "))


@pytest.mark.parametrize(("name", "text", "message"), INVALID_FILES, ids=format_test_id)
def test_read_graph_names_file_line_and_cause(write, name, text, message):
    with pytest.raises(InputError, match=f"{name}: {message}"):
        read_graph(write(name, text))


def test_read_graph_reports_skipped_title(write, capsys):
    assert read_graph(write("a.csv", "My graph\n\nfrom,to\na,b")).nodes == ["a", "b"]
    assert "Skipped line 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"a" * 1_000_000) * 1_000, "limit of 50,000,000 characters"),
        (gzip.compress(b"a -> b")[:-6], "cannot read a.gz as gzip"),
        (gzip.compress(b"\xff"), "cannot read a.gz as gzip"),
        (b"a -> b", "cannot read a.gz as gzip"),
    ],
    ids=["bomb", "truncated", "binary", "uncompressed"],
)
def test_read_graph_rejects_invalid_gzip(content, message):
    Path("a.gz").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_graph(Path("a.gz"))

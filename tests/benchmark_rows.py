"""Invented rows in the published layouts of CLEAR, CLadder and CounterBench."""

GRAPH = "Given a DAG (directed acyclic graph) with nodes A, B, C and directed edges A->B, B->C."
STORY = "Frost cracks pipes. The correlation of frost and leaks is 0.35."
RULES = "Wug turns on Dax. We saw Dax"


def build_clear_row(question="Is A->B a path from A to B?", answer="Yes.", kind="YN", task="path"):
    row = {"description": GRAPH, "graph_type": "DAG", "uid": "007", "sid": 0, "question": question}
    return row | {"answer": answer, "question_type": kind, "task_type": task}


def build_cladder_row(label="yes", rung=1, query_type="marginal"):
    row = {"id": 1, "prompt": f"{STORY} Is a leak likelier than 0.5?", "label": label}
    return row | {"reasoning": "0.7 > 0.5\nso", "rung": rung, "query_type": query_type, "formal_form": "P(Y)"}


def build_counterbench_row(answer="no", kind="basic"):
    row = {"question": "Is Dax on without Wug?", "given_info": RULES, "answer": answer, "type": kind}
    return row | {"question_id": 0, "meta": {"rung": 3, "query_type": "det-counterfactual"}}

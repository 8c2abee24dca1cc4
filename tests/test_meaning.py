"""Search by meaning, with the real embedding model, which the first run downloads."""

import csv

from conversing import answer, converse
from harness import ROOT, matches
from literature_services import Literature

with (ROOT / "tests/data/reworded.tsv").open(encoding="utf-8") as file:
    REWORDED = list(csv.DictReader(file, delimiter="\t"))


def ranks(agent, queries, meaning):
    """Of each query's own text, among the first three hits."""
    for number, query in queries:
        found = agent.get(f"/library/search?limit=3&meaning={meaning}&q={query.replace(' ', '+')}")["items"]
        keys = [hit["paper"]["key"] for hit in found]
        yield keys.index(f"paper{number}") + 1 if f"paper{number}" in keys else None


def shelve(agent):
    bibtex = [f"@article{{paper{number}, title = {{{it['text']}}}}}" for number, it in enumerate(REWORDED)]
    agent("library", "add", agent.write("papers.bib", "\n".join(bibtex)))
    return list(enumerate(it["query"] for it in REWORDED))


def studies(agent, *words):
    return [(it["plan_id"], it["by_meaning"]) for it in agent("search", *words)["items"]]


def test_older_and_newer_texts_are_found_by_meaning_once_the_model_is_installed(agent, provider):
    agent("literature", "set", "--access", "off")
    queries = shelve(agent)[::10]
    older = converse(agent, provider, "How heavy are the penguins?", [], answer("Gentoos weigh most."))["plan_id"]
    assert agent("meaning", "show")["state"] == "not_installed" and studies(agent, "seabird body mass") == []

    assert agent("meaning", "install")["state"] == "ready"
    assert len(matches(agent.data, "vectors/*/library/*")) == len(REWORDED)
    newer = converse(agent, provider, "Does the alloy corrode in brine?", [])["plan_id"]
    assert studies(agent, "seabird body mass") == [(older, True)]
    assert studies(agent, "rusting metal") == [(newer, True)] and studies(agent, "penguins") == [(older, False)]
    by_words, by_both = (list(ranks(agent, queries, meaning)).count(1) for meaning in ("false", "true"))
    assert by_both >= by_words + 2

    agent("purge", older, "--yes")
    assert [path.rsplit("/", 1)[1] for path in matches(agent.data, "vectors/*/studies/*")] == [newer]
    agent("library", "remove", "papers.bib")
    assert matches(agent.data, "vectors/*/library/*") == []
    assert agent("meaning", "remove")["state"] == "not_installed" and matches(agent.data, "vectors/**") == []


def test_a_download_that_is_not_the_model_is_refused(agent, tmp_path):
    with Literature() as hub:
        hub.mishaps = {"files": [(200, b"Not a tokenizer")]}
        agent.env |= {"HF_ENDPOINT": f"{hub.url}/files", "SCIENTIFIC_AGENT_CACHE_DIR": str(tmp_path / "cache")}
        assert "SHA-256" in agent("meaning", "install", status=None)["error"]["message"]
    assert agent("meaning", "show")["state"] == "not_installed" and matches(tmp_path, "cache/models/*/*") == []

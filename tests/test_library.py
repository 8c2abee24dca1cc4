"""The user's own papers: folders of PDFs, and BibTeX files."""

from conversing import answer, converse, turns
from harness import files_holding
from literature_services import Literature
from test_literature import checks, finding, pdf

ZOTERO = r"""
@article{muller_frost_2020,
  title = {Frost and the roots of \textit{{Carex}}},
  author = {M{\"u}ller, Zo\"{e}},
  journal = {Alpine Botany}, year = {2020}, month = mar,
  file = {Full Text PDF:files/12/frost.pdf:application/pdf},
}
@article{broken, title = {Never closed,
@article{gone, title = {Tides}, abstract = {Mussels close at low water.}, file = {files/13/tides.pdf}}
"""


def hits(agent, *words):
    return [(it["paper"]["title"], it["page"]) for it in agent("library", "search", *words)["items"]]


def test_the_library_is_searched_and_cited_by_page_with_no_service(agent, provider):
    agent("literature", "set", "--access", "off")
    frost = agent.write("zotero/files/12/frost.pdf", pdf("Methods", "Freezing killed 37% of the fine roots."))
    agent.write("zotero/items.bib", ZOTERO)
    agent.write("papers/kilns.pdf", pdf("The kiln reached 950 degrees."))
    agent.write("papers/damaged.pdf", b"%PDF-1.7\nand no more")
    agent("library", "add", "zotero/items.bib")
    zotero, folder = agent("library", "add", "papers")["sources"]
    assert [(it["papers"], it["with_text"], it["unread"]) for it in (zotero, folder)] == [(2, 1, 0)] * 2
    assert zotero["problems"] == ["The entry on line 8 cannot be read.", "The PDF of gone is not where its entry says."]
    assert "damaged.pdf" in folder["problems"][0]
    assert hits(agent, "killing", "freeze") == [("Frost and the roots of Carex", 2)]
    assert hits(agent, "mussel") == [("Tides", None)] and hits(agent, "glacier") == []

    quotes = [answer(f"{{{{quote muller_frost_2020: killed {share}% of the fine roots}}}}") for share in (73, 37)]
    state = converse(agent, provider, "Does frost harm them?", [], finding("freezing"), *quotes)
    assert "Page 2: Freezing killed" in turns(provider)[1].latest and "does not have" in turns(provider)[2].latest
    assert state["answer"]["text"] == "“killed 37% of the fine roots” (Müller 2020, p. 2)"
    assert state["answer"]["references"][0]["text"] == "Müller Z (2020). Frost and the roots of Carex. Alpine Botany."

    agent.write("papers/kilns.pdf", pdf("Preface", "The furnace stayed cold."))
    assert hits(agent, "furnace") == [("kilns", 2)] and files_holding(agent.data, "reached 950") == []
    agent("library", "remove", "papers")
    assert hits(agent, "furnace") == files_holding(agent.data, "stayed cold") == [] and frost.exists()

    agent("privacy", "--documents", "off")
    converse(agent, provider, "Again", [], finding("freezing"))
    assert "fine roots" not in turns(provider)[-1].text


def test_the_dois_of_the_users_own_entries_are_checked_too(agent, provider):
    entries = {"moon.2": "Moonlight doubles the growth of sedges", "clay.3": "Sedges in snow", "typo": "Sedges in rain"}
    bibtex = [f"@article{{{doi[:4]}, title = {{{title}}}, doi = {{10.5555/{doi}}}}}" for doi, title in entries.items()]
    agent("library", "add", agent.write("own.bib", "\n".join(bibtex)))
    with Literature() as literature:
        literature.serve(agent)
        searches, cited = [finding("sedges"), finding(doi="10.5555/clay.3")], answer("{{cite moon, clay, typo}}")
        state = converse(agent, provider, "What do I have?", [], searches, cited, cited)
    assert checks(state) == ["retracted", "other_title", "no_such_doi"]
    agent("report", state["plan_id"], "--out", "cited.bib")
    saved = (agent.folder / "cited.bib").read_text()
    assert (saved.count("@article"), saved.count("doi = ")) == (3, 1)


def test_what_is_no_library_is_refused(agent):
    agent.write("empty/notes.txt", "No papers here")
    for path, cause in [("empty", "no PDF"), ("empty/notes.txt", "neither"), ("missing", "cannot be used")]:
        assert cause in agent.refused("library", "add", path)["message"]
    assert agent.refused("library", "remove", "empty")["code"] == "NOT_FOUND"
    assert agent.refused("library", "search", "?")["code"] == "INVALID_REQUEST"
    assert agent("library", "list")["sources"] == []

"""The literature services and the checks of citations. Every service is a loopback server of the test's own."""

import io
import json

import pytest
from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from conversing import answer, at_rest, begin, cell, converse, entries, grades, opening, reply, script, turns
from harness import PENGUINS, files_holding, free_port
from literature_services import ELSEWHERE, NAMES, Literature
from scripted_requests import Call

KEY = "openalex-key-7c1d9b"
WARMING = "Lind Å, Okafor C (2021). Warming & the growth of alpine sedges. Alpine Botany 7, 11-19. doi:10.5555/warm.1"


@pytest.fixture
def literature(agent):
    with Literature() as literature:
        literature.serve(agent)
        yield literature


def pdf(*pages):
    content = io.BytesIO()
    with rc_context({"pdf.use14corefonts": True}), PdfPages(content) as document:
        for text in pages:
            page = Figure()
            page.text(0.05, 0.5, text, parse_math=False)
            document.savefig(page)
    return content.getvalue()


def finding(query=None, source=None, **more):
    return Call("find_papers", {"query": query, "source": source, **more})


def results(agent, state):
    return [entry["result"] for entry in entries(agent, state, "tool")]


def outcomes(agent, state):
    return [[it["outcome"][:3] for it in entry.get("lookups", [])] for entry in entries(agent, state, "tool")]


def checks(state):
    return [reference["check"] for reference in state["answer"]["references"]]


def test_each_service_is_searched_by_page_at_its_pace_and_its_replies_are_stored(agent, provider, literature):
    searches = [finding("sedges", source, page=page) for source in NAMES[:4] for page in (1, 2)]
    searches += [finding("unheard of", source) for source in NAMES[:3]]
    state = converse(agent, provider, "What is known?", [], searches, answer("{{cite lind2021}}"))
    found = [result["papers"] for result in results(agent, state)[:-1]]
    assert [len(papers) for papers in found] == [8, 3] * 4 + [0] * 3
    assert outcomes(agent, state) == [["200"]] * len(searches) + [[]]
    for first, second in zip(found[0:8:2], found[1:8:2], strict=True):
        assert (first[0]["title"], first[0]["abstract"]) == (literature.works[0].title, literature.works[0].abstract)
        assert [(it["given"], it["family"]) for it in first[0]["authors"]] == literature.works[0].authors
        assert (first[0]["year"], second[-1]["title"]) == (2021, "Sedges of plot 8")
    assert [papers[1]["is_retracted"] for papers in found[0:6:2]] == [False, True, True]
    assert "[marsh2019] RETRACTED" in turns(provider)[-1].text
    assert [it["text"] for it in state["answer"]["references"]] == [WARMING]

    lookup = entries(agent, state, "tool")[0]["lookups"][0]
    assert lookup["url"] == f"{literature.url}/openalex/works?search=sedges&per_page=8&page=1"
    assert json.loads((agent.data / "artifacts" / lookup["reply"]["sha256"]).read_text())["meta"]["count"] == 11
    assert agent("repair")["ok"]


def test_a_service_in_trouble_is_waited_for_or_given_up_and_the_conversation_goes_on(agent, provider, literature):
    agent("literature", "set", f"--url=arxiv=http://127.0.0.1:{free_port()}")
    literature.mishaps = {
        "crossref": [(429, b"", {"Retry-After": 2})],
        "openalex": [(429, {"error": "Rate limit exceeded"}, {"Retry-After": 3600})],
        "europepmc": [(500, b"Oops"), (200, b"<html>Sign in</html>"), (200, {"errCode": 400})],
    }
    sources = ["crossref", "openalex", "openalex", "europepmc", "europepmc", "europepmc", "arxiv", "scopus"]
    state = converse(agent, provider, "What is known?", [], [finding("clay", source) for source in sources])
    assert outcomes(agent, state)[:6] == [["429", "200"], ["429"], [], ["500"], ["200"], ["200"]]
    told = [result["text"] for result in results(agent, state)[:-1]]
    causes = ["1 results", "for a pause", "for a pause", "500", "cannot be read", "cannot be read", "cannot be reached"]
    assert [cause in text for cause, text in zip([*causes, "no source"], told, strict=True)] == [True] * 8, told

    literature.mishaps = {"crossref": [(403, b"")]}
    tested = {it["service"]: it["ok"] for it in agent("literature", "test", status=1)["items"]}
    assert tested == {"openalex": False, "crossref": False, "europepmc": True, "arxiv": False, "doi": True}


def test_nothing_is_sent_until_the_user_allows_it(agent, provider, literature):
    assert agent.api("PUT", "/settings/literature", {})["access"] == "ask"
    literature.serve(agent, "ask")
    cited = answer("See 10.5555/warm.1.")
    state = converse(agent, provider, "With nobody to ask", [], finding("clay"), cited)
    assert "not allowed" in turns(provider)[-1].latest and checks(state) == ["unchecked"]

    for approve in (False, True):
        script(provider, [finding("clay"), finding("moonlight")])
        plan = begin(agent, "What is known?", approves_itself=True)
        question = at_rest(agent, plan)["question"]
        assert question["is_for_literature"] and "search OpenAlex for “clay”" in question["text"]
        assert literature.asked == []
        agent.api("POST", f"/plans/{plan}/answer", {"question": question["id"], "approve": approve})
        assert at_rest(agent, plan)["status"] == "SUCCESS"
    assert [it.query["search"] for it in literature.asked] == ["clay", "moonlight"]

    agent("literature", "set", "--without", "openalex")
    reply(agent, provider, {"plan_id": plan}, "More", [], finding("clay", "openalex"))
    agent("literature", "set", "--access", "off")
    reply(agent, provider, {"plan_id": plan}, "More", [], [finding("clay", "crossref"), finding(doi="10.5555/clay.3")])
    assert len(literature.asked) == 2 and "find_papers" not in json.dumps(turns(provider)[-1].body["tools"])


def test_a_result_is_compared_with_two_papers_and_what_is_invented_is_caught(agent, provider, literature):
    papers = [
        agent.write("north.pdf", pdf("Penguins of the north", "Adults weighed 4,150 g on aver-\nage (n = 212).")),
        agent.write("south.pdf", pdf("The mean mass was 3.9 kg, an insignificant rise.")),
    ]
    weigh = cell("import pandas as pd\nkeep('mass', pd.read_csv('inputs/penguins.csv').body_mass_g.mean())")
    sound = "Yours weigh {{mass}} g. {{quote north.pdf: weighed 4,150 g on average}} {{quote south.pdf: was 3.9 kg}}"
    invented = " {{quote south.pdf: mean mass was 4.2 kg}} {{quote south.pdf: significant rise}}"
    steps = [opening("penguins", "all"), weigh, Call("read", {"file": "north.pdf"})]
    answers = [answer(f"{sound}{invented} (10.5555/made.up)"), answer(f"{sound} (10.5555/made.up)")]
    state = converse(agent, provider, "How do mine compare?", [PENGUINS, *papers], steps, *answers)
    told = turns(provider)[-1].latest
    assert told.count("south.pdf does not have the words") == 2 and "10.5555/made.up does not exist" in told
    assert grades(state) == ["reproduced", "cited", "cited"] and checks(state) == ["no_such_doi"]
    assert state["answer"]["text"].endswith(
        "“weighed 4,150 g on average” (north.pdf, p. 2) “was 3.9 kg” (south.pdf, p. 1) "
        "(doi:10.5555/made.up, no such DOI)"
    )
    assert [it["value"] for it in state["answer"]["findings"][1:]] == [4150, 3.9]

    asked = len(literature.asked)
    agent("export", state["plan_id"], "--out", "crate.zip")
    assert agent("reproduce", "crate.zip")["ok"] and len(literature.asked) == asked


def test_references_are_written_from_records_and_marked_and_saved(agent, provider, literature):
    text = (
        "{{cite 10.5555/warm.1: Warming and the growth of alpine sedges}} [One](https://doi.org/10.5555/moon.2) "
        f"{{{{cite 10.5555/clay.3: Sedges under snow}}}} doi:10.5555/plot.1, {ELSEWHERE}."
    )
    state = converse(agent, provider, "What is known?", [], answer(text), answer(text))
    assert checks(state) == ["found", "retracted", "other_title", "unchecked", "unchecked"]
    assert state["answer"]["text"].startswith(
        "(Lind and Okafor 2021) One (Marsh 2019, retracted) (doi:10.5555/clay.3, DOI of another work) "
    )
    assert state["answer"]["findings"] == [] and "river clay" in " ".join(state["answer"]["caveats"])

    for ending in ("bib", "ris", "md"):
        agent("report", state["plan_id"], "--out", f"cited.{ending}")
    bibtex, ris, report = ((agent.folder / f"cited.{ending}").read_text() for ending in ("bib", "ris", "md"))
    assert "@article{lind2021,\n  author = {Lind, Åsa and Okafor, Chidi},\n  title = {{Warming \\& the" in bibtex
    assert "note = {Retracted}" in bibtex and "clay" not in bibtex + ris and ris.count("TY  - JOUR") == 3
    assert "Moonlight doubles" in report and "retracted" in report
    assert agent("library", "add", "cited.bib")["sources"][0]["papers"] == 3


def test_a_service_that_is_away_makes_no_citation_false(agent, provider, literature):
    # The last is what a proxy may say.
    away = (503, b"", {"Retry-After": 0})
    literature.mishaps = {"crossref": [away] * 9, "openalex": [(500, b"")] * 2, "doi": [(404, b"Not found")] * 2}
    agent("literature", "set", f"--url=europepmc=http://127.0.0.1:{free_port()}")
    state = converse(agent, provider, "What is known?", [], answer("10.5555/warm.1 and 10.5555/made.up"))
    assert checks(state) == ["unchecked"] * 2 and "could not be checked" in state["answer"]["caveats"][0]
    assert [it.service for it in literature.asked].count("crossref") == 3


def test_an_open_copy_is_read_and_quoted_but_never_fetched_from_a_private_address(agent, provider, literature):
    with Literature() as private:
        private.files["a.pdf"] = literature.files["a.pdf"] = (200, pdf("Clay", "It was fired at 950 degrees."))
        literature.files |= {"moved": (302, b"", {"Location": f"{private.url}/files/a.pdf"}), "page": (200, b"<html>")}
        places = [f"{literature.url}/files/a.pdf", f"{private.url}/files/a.pdf"]
        places += [f"{literature.url}/files/{name}" for name in ("moved", "page")]
        for work, place in zip(literature.works[2:], places, strict=False):
            work.pdf = place
        keys = ["lind2021", "vandermeer2015", "roth2000", "roth2001", "roth2002"]
        steps = [finding("sedges"), finding(doi="10.5555/clay.3"), *(Call("read", {"file": key}) for key in keys)]
        text = "{{quote lind2021: grew 4.5 cm deeper}} {{quote lind2021: 18% more}} {{quote vandermeer2015: at 950}}"
        state = converse(agent, provider, "What is known?", [], steps, answer(text))
        assert private.asked == []
    causes = ["not a public web address", "not a public web address", "gave no PDF"]
    assert [cause in it["text"] for cause, it in zip(causes, results(agent, state)[4:7], strict=True)] == [True] * 3
    assert [(it["grade"], it["name"]) for it in state["answer"]["findings"]] == [
        ("cited", "Lind and Okafor 2021, full text"),
        ("cited", "Lind and Okafor 2021, abstract"),
        ("cited", "van der Meer 2015, page 2"),
    ]


def test_the_key_and_the_address_go_only_to_their_services_and_into_no_file(agent, provider, desktop, other, tmp_path):
    desktop.keyring()
    agent.env = desktop.environment
    with Literature() as literature, Literature() as mirror:
        literature.serve(agent)
        agent("literature", "login", "--api-key-stdin", stdin=KEY)
        agent("literature", "set", "--email", "ada@example.org")
        agent("storage", "move", tmp_path / "moved")
        converse(agent, provider, "What is known?", [], [finding("clay", source) for source in NAMES[:3]])
        sent = [(it.query.get("api_key"), it.query.get("mailto")) for it in literature.asked]
        assert sent == [(KEY, None), (None, "ada@example.org"), (None, None)]
        assert files_holding(agent.place, KEY) == [] and desktop.stored_keys() == 1

        mirror.serve(agent)
        agent("literature", "test", "openalex")
        agent("literature", "set", "--openalex-key-env", "PAPERS_KEY")
        assert "PAPERS_KEY" in agent("literature", "test", "openalex", status=1)["items"][0]["failure"]["message"]
        agent("literature", "test", "openalex", env={"PAPERS_KEY": "another-key"})
        assert [it.query.get("api_key") for it in mirror.asked] == [None, "another-key"]
    assert agent("literature", "logout")["openalex_key_origin"] is None and desktop.stored_keys() == 0

    other("restore", agent("backup", "backup.zip")["path"])
    assert (other("literature", "show")["access"], other("literature", "show")["urls"]) == ("ask", {})


def test_requests_follow_the_proxy_and_bad_settings_are_refused(agent, literature):
    agent("literature", "set", "--url", "crossref=http://mirror.test/crossref")
    agent("literature", "test", "crossref", env={"http_proxy": literature.url, "no_proxy": "", "NO_PROXY": ""})
    assert [it.host for it in literature.asked] == ["mirror.test"]

    before = agent("literature", "show")
    for option in ["--email=ada", f"--openalex-key-env={KEY}", "--url=doi=file:///tmp", "--url=doi=http://a:b@c.test"]:
        assert agent.refused("literature", "set", option)["code"] == "INVALID_SETTINGS"
    assert agent("literature", "show") == before

"""OpenAlex, Crossref, Europe PMC, arXiv and doi.org on loopback, with invented works in each one's shape.

Run by itself, it prints its port.
"""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

NAMES = ["openalex", "crossref", "europepmc", "arxiv", "doi"]
# It exists, and is with an agency that is not Crossref.
ELSEWHERE = "10.5555/dataset.7"
ARTICLE = b"""<?xml version="1.0"?><!DOCTYPE article PUBLIC "-//NLM//DTD JATS" "JATS.dtd">
<article><front><article-meta><title-group><article-title>Warming</article-title></title-group></article-meta></front>
<body><sec><title>Results</title><p>Roots of <italic>Carex</italic> grew 4.5&#x2009;cm deeper.<sup>12</sup></p></sec>
</body></article>"""


@dataclass
class Work:
    doi: str
    title: str
    authors: list
    year: int = 2021
    abstract: str = "Nothing changed."
    is_retracted: bool = False
    pmcid: str | None = None
    pdf: str | None = None

    def openalex(self):
        index = {}
        for place, word in enumerate(self.abstract.split()):
            index.setdefault(word, []).append(place)
        return {
            "doi": f"https://doi.org/{self.doi}",
            "title": self.title,
            "publication_year": self.year,
            "type": "article",
            "authorships": [{"author": {"display_name": " ".join(name)}} for name in self.authors],
            "primary_location": {"source": {"display_name": "Alpine Botany", "type": "journal"}},
            "biblio": {"volume": "7", "issue": None, "first_page": "11", "last_page": "19"},
            "best_oa_location": self.pdf and {"is_oa": True, "pdf_url": self.pdf},
            "abstract_inverted_index": dict(sorted(index.items())),
            # It has yet to learn of the retraction.
            "is_retracted": False,
        }

    def crossref(self):
        return {
            "DOI": self.doi.upper(),
            "title": [escape(self.title)],
            "type": "journal-article",
            "author": [{"given": given, "family": family} for given, family in self.authors],
            "issued": {"date-parts": [[self.year, 3]]},
            "container-title": ["Alpine Botany"],
            "volume": "7",
            "page": "11-19",
            "abstract": f"<jats:p>{escape(self.abstract)}</jats:p>",
            "updated-by": [{"type": "retraction" if self.is_retracted else "correction", "DOI": "10.5555/notice"}],
        }

    def europepmc(self):
        return {
            "doi": self.doi,
            "title": f"{self.title}.",
            "authorList": {"author": [{"firstName": given, "lastName": family} for given, family in self.authors]},
            "journalInfo": {"volume": "7", "journal": {"title": "Alpine Botany"}},
            "pubYear": str(self.year),
            "pageInfo": "11-19",
            "abstractText": self.abstract,
            "isOpenAccess": "Y" if self.pmcid else "N",
            "pubTypeList": {"pubType": ["Journal Article"] + ["Retracted Publication"] * self.is_retracted},
        } | ({"pmcid": self.pmcid} if self.pmcid else {})

    def arxiv(self, number):
        names = "".join(f"<author><name>{' '.join(name)}</name></author>" for name in self.authors)
        return (
            f"<entry><id>http://arxiv.org/abs/2103.{number:05}v1</id><title>{escape(self.title)}</title>{names}"
            f"<summary>{escape(self.abstract)}</summary><published>{self.year}-03-04T10:00:00Z</published></entry>"
        )


def works():
    return [
        Work(
            "10.5555/warm.1",
            "Warming & the growth of alpine sedges",
            [("Åsa", "Lind"), ("Chidi", "Okafor")],
            abstract="The warmed plots grew 18% more than the others (p<0.01).",
            pmcid="PMC100",
        ),
        Work("10.5555/moon.2", "Moonlight doubles the growth of sedges", [("Bo", "Marsh")], 2019, is_retracted=True),
        Work("10.5555/clay.3", "Firing temperatures of river clay", [("Eva", "van der Meer")], 2015),
        *(Work(f"10.5555/plot.{n}", f"Sedges of plot {n}", [("Ina", "Roth")], 2000 + n) for n in range(9)),
    ]


@dataclass
class Asked:
    service: str
    path: str
    query: dict
    # It has one only if it came as to a proxy.
    host: str | None


@dataclass
class Literature:
    works: list = field(default_factory=works)
    asked: list = field(default_factory=list)
    # By service, the replies that come before the usual ones: a status, a body, and headers.
    mishaps: dict = field(default_factory=dict)
    # When a service will answer again.
    pauses: dict = field(default_factory=dict)
    # By name, what /files has: such a reply.
    files: dict = field(default_factory=dict)

    def __enter__(self):
        literature = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                service, _, path = unquote(url.path)[1:].partition("/")
                status, body, *headers = literature.reply(
                    Asked(service, path, dict(parse_qsl(url.query)), url.hostname)
                )
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in dict(*headers, **{"Content-Length": len(body)}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def serve(self, agent, access="on"):
        """Points every service here, so that no test can reach a real one."""
        agent("literature", "set", "--access", access, *(f"--url={name}={self.url}/{name}" for name in NAMES))

    def reply(self, asked):
        self.asked.append(asked)
        if time.monotonic() < self.pauses.get(asked.service, 0):
            return 429, b"Too soon"
        mishaps = self.mishaps.get(asked.service)
        reply = mishaps.pop(0) if mishaps else getattr(self, f"as_{asked.service}")(asked.path, asked.query)
        pause = 3 if asked.service == "arxiv" else dict(*reply[2:]).get("Retry-After", 0)
        self.pauses[asked.service] = time.monotonic() + pause
        return reply

    def found(self, words):
        return [work for work in self.works if all(word in work.title.lower() for word in words.lower().split())]

    def one(self, doi):
        return next((work for work in self.works if work.doi == doi), None)

    def search(self, words):
        # A Test asks for water.
        return self.works if words == "water" else self.found(words)

    def as_openalex(self, path, query):
        if path != "works":
            work = self.one(path.removeprefix("works/doi:"))
            return (200, work.openalex()) if work else (404, b"<h1>Not Found</h1>")
        found, size = self.search(query["search"]), int(query["per_page"])
        page = found[(int(query["page"]) - 1) * size :][:size]
        return 200, {"meta": {"count": len(found), "echo": query}, "results": [work.openalex() for work in page]}

    def as_crossref(self, path, query):
        rate = {"x-rate-limit-limit": 50, "x-rate-limit-interval": "1s"}
        if path != "works":
            work = self.one(path.removeprefix("works/"))
            return (200, {"status": "ok", "message": work.crossref()}, rate) if work else (404, b"Resource not found.")
        found = self.search(query["query"])
        items = [work.crossref() for work in found[int(query["offset"]) :][: int(query["rows"])]]
        return 200, {"status": "ok", "message": {"total-results": len(found), "items": items}}, rate

    def as_europepmc(self, path, query):
        if path != "search":
            return (200, ARTICLE) if path == "PMC100/fullTextXML" else (404, b"")
        words = query["query"]
        found = list(filter(None, [self.one(words[5:-1])])) if words.startswith('DOI:"') else self.search(words)
        results = [work.europepmc() for work in found[: int(query["pageSize"])]]
        return 200, {"hitCount": len(found), "resultList": {"result": results}}

    def as_arxiv(self, _, query):
        found = self.search(" ".join(term.removeprefix("all:") for term in query["search_query"].split(" AND ")))
        page = list(enumerate(found))[int(query["start"]) :][: int(query["max_results"])]
        feed = (
            '<feed xmlns="http://www.w3.org/2005/Atom" xmlns:opensearch="http://a9.com/-/spec/opensearch/1.1/">'
            f"<opensearch:totalResults>{len(found)}</opensearch:totalResults>"
            f"{''.join(work.arxiv(number) for number, work in page)}</feed>"
        )
        return 200, feed.encode()

    def as_doi(self, path, _):
        doi = path.removeprefix("handles/")
        exists = self.one(doi) or doi in (ELSEWHERE, "10.1000/182")
        return (200, {"responseCode": 1, "handle": doi}) if exists else (404, {"responseCode": 100, "handle": doi})

    def as_files(self, path, _):
        return self.files.get(path, (404, b""))


if __name__ == "__main__":
    with Literature() as served:
        print(served.server.server_port, flush=True)
        threading.Event().wait()

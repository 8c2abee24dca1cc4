// The user's own papers: their folders and BibTeX files, and a search of their passages.
import { useQuery } from "@tanstack/react-query";
import { BookOpen, Plus, RefreshCw, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, body, queries } from "@/api/client";
import type { LibrarySource, LibraryStatus } from "@/api/schema";
import { Badge, Bullets, Button, Card, Confirm, Empty, Failed, Loaded, SearchBox, Section } from "@/components";
import { PathDialog } from "@/features/operations/PathDialog";
import { plural } from "@/lib/format";
import { PaperHeading } from "./found";

const queryKey = ["library"];
const refresh = () => queries.invalidateQueries({ queryKey });

const KINDS = {
  folder: { title: "Add a folder", label: "Folder", about: "Every PDF in it and in its subfolders is read." },
  bibtex: {
    title: "Add a BibTeX file",
    label: "BibTeX file",
    about: "Export it from Zotero or JabRef. Its entries give the references, and the PDFs that they name are read.",
  },
};

export function Library() {
  const query = useQuery({
    queryKey,
    queryFn: () => body(api.GET("/api/v1/library")),
    refetchInterval: ({ state }) => state.data?.is_reading && 1000,
  });
  const [adding, setAdding] = useState<keyof typeof KINDS>();
  return (
    <Section
      title="Your library"
      description="The agent searches these papers and cites them by page, with no network. The files stay where they are."
      actions={
        <>
          <Button icon={Plus} onClick={() => setAdding("folder")}>
            Folder
          </Button>
          <Button icon={Plus} onClick={() => setAdding("bibtex")}>
            BibTeX file
          </Button>
        </>
      }
    >
      <Loaded query={query}>{(status) => <Sources {...status} />}</Loaded>
      {adding && (
        <PathDialog
          {...KINDS[adding]}
          action="Add"
          folder={adding === "folder"}
          onSubmit={(path) => api.POST("/api/v1/library/sources", { body: { path } }).then(refresh)}
          onClose={() => setAdding(undefined)}
        />
      )}
    </Section>
  );
}

function Sources({ sources, is_reading, failure }: LibraryStatus) {
  return (
    <div className="stack">
      <Card flush>
        {sources.length === 0 && <Empty icon={BookOpen} title="None added" />}
        <ul className="rows">
          {sources.map((source) => (
            <Source key={source.path} source={source} isReading={is_reading} />
          ))}
        </ul>
      </Card>
      {failure && <Failed error={failure} />}
      {sources.length > 0 && <Passages />}
    </div>
  );
}

function Source({ source, isReading }: { source: LibrarySource; isReading: boolean }) {
  const { path, papers, with_text, unread, problems } = source;
  const [removing, setRemoving] = useState(false);
  const remove = () => api.DELETE("/api/v1/library/sources", { params: { query: { path } } }).then(refresh);
  return (
    <li className="stack tight">
      <div className="row">
        <div className="grow">
          <p className="mono verbatim">{path}</p>
          <p className="small muted">
            {plural(papers, "paper")}, {with_text} with their text
          </p>
        </div>
        {unread > 0 && isReading && <Badge tone="accent">{unread} to read</Badge>}
        {unread > 0 && !isReading && (
          <Button icon={RefreshCw} onClick={() => api.POST("/api/v1/library/read").then(refresh)}>
            Read {plural(unread, "new PDF")}
          </Button>
        )}
        <Button variant="quiet" icon={Trash2} label={`Remove ${path}`} onClick={() => setRemoving(true)} />
      </div>
      {problems.length > 0 && (
        <details className="small">
          <summary className="toned tone-warn">Not all of it could be read</summary>
          <Bullets sentences={problems} />
        </details>
      )}
      {removing && (
        <Confirm
          title="Remove it from the library?"
          action="Remove"
          onConfirm={remove}
          onClose={() => setRemoving(false)}
        >
          Your files stay. So does what a conversation has read of them.
        </Confirm>
      )}
    </li>
  );
}

function Passages() {
  const [q, setQ] = useState("");
  const query = useQuery({
    queryKey: [...queryKey, "search", q],
    queryFn: ({ signal }) => body(api.GET("/api/v1/library/search", { params: { query: { q } }, signal })),
    enabled: q.length > 1,
    gcTime: 0,
  });
  return (
    <>
      <div className="row">
        <SearchBox label="Search the library" value={q} onChange={setQ} />
      </div>
      {q.length > 1 && (
        <Loaded query={query}>
          {({ items }) => (
            <ul className="stack" aria-label="Passages">
              {items.map(({ paper, page, passage }, index) => (
                <li key={index}>
                  <PaperHeading paper={paper} place={page ? `p. ${page}` : ""} />
                  <p className="small verbatim">{passage}</p>
                </li>
              ))}
              {items.length === 0 && <li className="muted">The library has nothing on that.</li>}
            </ul>
          )}
        </Loaded>
      )}
    </>
  );
}

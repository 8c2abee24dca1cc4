// Markdown from a model or a job. Its HTML shows as text, and it can load nothing but the files that the caller offers.
import { createContext, type ReactNode, use } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { Link } from "wouter";
import { reportProblem } from "@/components";
import { platform } from "@/platform";
import "./viewers.css";

/** What a relative address stands for, if anything. */
type FindFile = (name: string) => { href: string; image(description: string): ReactNode } | undefined;

const Files = createContext<FindFile>(() => undefined);

const COMPONENTS: Components = {
  h1: "h2",
  h2: "h3",
  h3: "h4",
  input: ({ checked }) => (checked ? "☑" : "☐"),
  a: function Anchor({ href = "", children }) {
    const file = use(Files)(href);
    if (file) {
      return (
        <Link className="link" href={file.href} title={`Open ${href} and its lineage`}>
          {children}
        </Link>
      );
    }
    if (!/^https?:\/\//i.test(href)) return children;
    return (
      <button type="button" className="link" title={href} onClick={() => platform.openLink(href).catch(reportProblem)}>
        {children}
      </button>
    );
  },
  img: function Image({ src = "", alt = "" }) {
    return use(Files)(src)?.image(alt) ?? <span className="muted">[Image not loaded: {alt || src}]</span>;
  },
};

export default function Markdown({ text, findFile }: { text: string; findFile: FindFile }) {
  return (
    <article className="markdown">
      <Files value={findFile}>
        <ReactMarkdown remarkPlugins={[remarkGfm]} components={COMPONENTS}>
          {text}
        </ReactMarkdown>
      </Files>
    </article>
  );
}

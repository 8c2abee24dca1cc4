// Markdown from a model or a job. Its HTML shows as text, and it can load nothing but the files that the caller offers.
import { createContext, memo, type ReactNode, use } from "react";
import ReactMarkdown, { type Components, type Options } from "react-markdown";
import remarkGfm from "remark-gfm";
import { reportProblem } from "@/components";
import { platform } from "@/platform";
import "./viewers.css";

/** How a link to something of the caller's is shown, and how an image of it is. */
export interface Target {
  link(words: ReactNode): ReactNode;
  image?(description: string): ReactNode;
}

/** What an address stands for, if anything. */
type Resolve = (address: string) => Target | undefined;

const NOTHING: Resolve = () => undefined;
const Targets = createContext(NOTHING);

// In science a single tilde means "about" or belongs to a formula, and strikes nothing out.
const PLUGINS: Options["remarkPlugins"] = [[remarkGfm, { singleTilde: false }]];

const COMPONENTS: Components = {
  h1: "h2",
  h2: "h3",
  h3: "h4",
  input: ({ checked }) => (checked ? "☑" : "☐"),
  a: function Anchor({ href = "", children }) {
    const target = use(Targets)(href);
    if (target) return target.link(children);
    if (!/^https?:\/\//i.test(href)) return children;
    return (
      <button type="button" className="link" title={href} onClick={() => platform.openLink(href).catch(reportProblem)}>
        {children}
      </button>
    );
  },
  img: function Image({ src = "", alt = "" }) {
    return use(Targets)(src)?.image?.(alt) ?? <span className="muted">[Image not loaded: {alt || src}]</span>;
  },
};

/** Parsing is slow, and a conversation is drawn again at each event. */
const Parsed = memo(function Parsed({ text }: { text: string }) {
  return (
    <ReactMarkdown remarkPlugins={PLUGINS} components={COMPONENTS}>
      {text}
    </ReactMarkdown>
  );
});

export default function Markdown({ text, resolve = NOTHING }: { text: string; resolve?: Resolve }) {
  return (
    <article className="markdown">
      <Targets value={resolve}>
        <Parsed text={text} />
      </Targets>
    </article>
  );
}

// The graph of everything that an artifact was made from, down to the inputs.
import dagre from "@dagrejs/dagre";
import { useMemo } from "react";
import { Link } from "wouter";
import type { Artifact } from "@/api/schema";
import type { ArtifactProps } from "./Artifacts";
import { ArtifactIcon, artifactNote } from "./kinds";

const NODE = { width: 160, height: 42 };

function layOut(artifact: Artifact, all: Artifact[]) {
  const byId = new Map(all.map((it) => [it.id, it]));
  const graph = new dagre.graphlib.Graph().setGraph({
    rankdir: "TB",
    ranksep: 28,
    nodesep: 14,
    edgesep: 10,
    marginx: 2,
    marginy: 2,
  });
  // A set's iteration also visits what is added on the way.
  const ancestors = new Set([artifact]);
  for (const child of ancestors) {
    graph.setNode(child.id, { ...NODE });
    for (const parent of child.parents.flatMap((id) => byId.get(id) ?? [])) {
      ancestors.add(parent);
      graph.setEdge(child.id, parent.id, {});
    }
  }
  dagre.layout(graph);
  const path = (points: { x: number; y: number }[]) => {
    const [start, ...rest] = points;
    const curves = rest.map((point, index) => {
      const next = rest[index + 1] ?? point;
      return `Q${point.x},${point.y} ${(point.x + next.x) / 2},${(point.y + next.y) / 2}`;
    });
    return `M${start?.x},${start?.y}${curves.join("")}`;
  };
  return {
    size: { width: graph.graph().width, height: graph.graph().height },
    nodes: [...ancestors].map((node) => {
      const { x = 0, y = 0 } = graph.node(node.id);
      return { node, box: { ...NODE, left: x - NODE.width / 2, top: y - NODE.height / 2 } };
    }),
    edges: graph.edges().map((edge) => path(graph.edge(edge).points ?? [])),
  };
}

export default function Lineage({ base, artifact, all }: ArtifactProps) {
  const { size, nodes, edges } = useMemo(() => layOut(artifact, all), [artifact, all]);
  return (
    <>
      <p className="small muted">Each file was made from those that it leads down to. Choose one to read it.</p>
      <div className="lineage-frame">
        <nav className="lineage" aria-label="Lineage" style={size}>
          <svg aria-hidden {...size}>
            <path d={edges.join(" ")} />
          </svg>
          {nodes.map(({ node, box }) => (
            <Link
              key={node.id}
              href={`${base}/artifacts/${node.id}`}
              className={node === artifact ? "row origin" : "row"}
              title={node.name}
              style={box}
            >
              <ArtifactIcon artifact={node} />
              <div className="grow">
                <p className="truncate">{node.name}</p>
                <p className="truncate muted">{artifactNote(node)}</p>
              </div>
            </Link>
          ))}
        </nav>
      </div>
    </>
  );
}

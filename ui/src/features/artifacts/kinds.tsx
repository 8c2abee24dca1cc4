// How each kind of artifact is marked in a list or a graph.
import { BookOpen, Box, Database, File, FileCode, Image, type LucideIcon, ShieldCheck, Table } from "lucide-react";
import type { Artifact } from "@/api/schema";
import { inWords } from "@/lib/format";
import "./artifacts.css";

const ICONS: Record<string, LucideIcon> = {
  input: Database,
  table: Table,
  script: FileCode,
  predictor: Box,
  evaluation: ShieldCheck,
  figure: Image,
  report: BookOpen,
};

export function ArtifactIcon({ artifact }: { artifact: Artifact }) {
  const Icon = ICONS[artifact.type] ?? File;
  return <Icon className="muted" />;
}

export const artifactNote = ({ type, producer }: Artifact) => [inWords(type), producer].filter(Boolean).join(" · ");

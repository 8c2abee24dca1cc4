// A run that another names, and that may have been purged since.
import { Link } from "wouter";
import { useRun } from "@/api/log";
import { toProblem } from "@/api/problem";

export function StudyLink({ id }: { id: string }) {
  const { data, error } = useRun(id);
  if (error && toProblem(error).code === "RUN_NOT_FOUND") return "a study that was purged";
  return (
    <Link href={`/runs/${id}`} className="link">
      {data?.objective ?? id}
    </Link>
  );
}

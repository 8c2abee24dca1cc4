// A room's conversation or run, or else why it is not here and where to go.
import { ArchiveX } from "lucide-react";
import type { ComponentProps } from "react";
import { Link } from "wouter";
import { toProblem } from "@/api/problem";
import { Empty, Loaded, Page } from "@/components";

export function LoadedStudy<Data>(props: ComponentProps<typeof Loaded<Data>>) {
  const { error } = props.query;
  if (!error || !["RUN_NOT_FOUND", "PLAN_NOT_FOUND"].includes(toProblem(error).code)) return <Loaded {...props} />;
  return (
    <Page title="Not found">
      <Empty icon={ArchiveX} title="This study is not here">
        It was purged, or belongs to another data directory.
        <div className="row">
          <Link href="/studies" className="button plain">
            Go to the studies
          </Link>
          <Link href="/settings/storage" className="button plain">
            Restore from a backup
          </Link>
        </div>
      </Empty>
    </Page>
  );
}

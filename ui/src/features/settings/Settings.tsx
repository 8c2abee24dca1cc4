// The frame of Settings: a menu, and the chosen page.
import { Suspense } from "react";
import { Link, Redirect } from "wouter";
import { Loading, Page } from "@/components";
import { SECTIONS } from "./sections";
import "./settings.css";

export function Settings({ section }: { section?: string }) {
  const current = SECTIONS.find(({ name }) => name === section);
  if (!current) return <Redirect to={`/settings/${SECTIONS[0]?.name}`} replace />;
  return (
    <Page title="Settings">
      <div className="settings">
        <nav aria-label="Settings">
          {SECTIONS.map(({ name, title, icon: Icon }) => (
            <Link key={name} href={`/settings/${name}`} className="nav-item" aria-current={name === section && "page"}>
              <Icon />
              {title}
            </Link>
          ))}
        </nav>
        <div className="scroll" key={section}>
          <div className="column stack loose">
            <Suspense fallback={<Loading />}>
              <current.Content />
            </Suspense>
          </div>
        </div>
      </div>
    </Page>
  );
}

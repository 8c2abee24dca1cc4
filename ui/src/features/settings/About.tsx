// Settings → About.
import { useQuery } from "@tanstack/react-query";
import { FolderOpen, Keyboard } from "lucide-react";
import { api, body } from "@/api/client";
import { runCommandById } from "@/app/commands";
import { Button, Card, Facts, Loaded, Section } from "@/components";
import { inWords } from "@/lib/format";
import { platform } from "@/platform";
import mark from "../../../../icons/icon.svg";

export default function About() {
  const query = useQuery({ queryKey: ["health"], queryFn: () => body(api.GET("/api/v1/health")) });
  const { data: storage } = useQuery({
    queryKey: ["storage"],
    queryFn: () => body(api.GET("/api/v1/storage/location")),
  });
  const { native } = platform;
  return (
    <Section title="About">
      <Card>
        <div className="row">
          <img src={mark} alt="" width={40} height={40} />
          <div className="grow">
            <h3>Scientific Agent</h3>
            <p className="muted">The model proposes and the runtime judges.</p>
          </div>
          <Button icon={Keyboard} onClick={() => runCommandById("shortcuts")}>
            Keyboard shortcuts
          </Button>
        </div>
        <Loaded query={query}>
          {({ version, build, mode }) => (
            <Facts inline facts={{ Version: version, Build: inWords(build), Runtime: inWords(mode) }} />
          )}
        </Loaded>
        {storage && (
          <div className="row">
            <div className="grow">
              <Facts inline facts={{ Log: <code>{storage.log}</code> }} />
            </div>
            {native && (
              <Button icon={FolderOpen} onClick={() => native.reveal(storage.log)}>
                Open the log folder
              </Button>
            )}
          </div>
        )}
      </Card>
    </Section>
  );
}

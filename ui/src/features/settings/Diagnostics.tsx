// Settings → Diagnostics: the runtime's account of itself, to read or to send with a report of a fault.
import { useQuery } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { api, body } from "@/api/client";
import { Button, Loaded, Section } from "@/components";
import { save } from "@/features/room/save";
import { Json } from "@/viewers/Text";

export default function Diagnostics() {
  const query = useQuery({ queryKey: ["diagnostics"], queryFn: () => body(api.GET("/api/v1/diagnostics")) });
  const actions = (
    <Button icon={Download} onClick={() => save("/diagnostics", "diagnostics.json")}>
      Save
    </Button>
  );
  return (
    <Section
      title="Diagnostics"
      description="Send this along when you report a fault. It holds no key or token."
      actions={actions}
    >
      <Loaded query={query}>{(diagnostics) => <Json value={diagnostics} />}</Loaded>
    </Section>
  );
}

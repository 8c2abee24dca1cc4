// Settings → Network: which way a URL takes and why, and the certificate authorities that the user imported.
import { useQuery } from "@tanstack/react-query";
import { ShieldCheck, Trash2, Upload } from "lucide-react";
import { useRef, useState } from "react";
import { api, body } from "@/api/client";
import type { NetworkRoute } from "@/api/schema";
import { Badge, Button, Card, Empty, Form, Loaded, Notice, reportProblem, Section, Submit } from "@/components";
import { formatDate } from "@/lib/format";

export default function Network() {
  return (
    <>
      <RouteFinder />
      <Certificates />
    </>
  );
}

function RouteFinder() {
  const [url, setUrl] = useState("https://api.openai.com/v1");
  const [route, setRoute] = useState<NetworkRoute>();

  async function find() {
    setRoute(undefined);
    setRoute(await body(api.GET("/api/v1/network/route", { params: { query: { url } } })));
  }

  return (
    <Section
      title="Proxy"
      description="Model calls and package downloads follow HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY, and then the system's settings. A change to the system's applies to the next request."
    >
      <Card>
        <Form label="Route of a URL" onSubmit={find}>
          <div className="row">
            <input
              className="grow"
              required
              aria-label="URL"
              spellCheck={false}
              value={url}
              onChange={(event) => {
                setUrl(event.target.value);
                setRoute(undefined);
              }}
            />
            <Submit variant="plain">Show route</Submit>
          </div>
          {route && (
            <Notice tone="accent" role="status" title={route.proxy ? `Through ${route.proxy}` : "Direct"}>
              <p>{route.reason}</p>
            </Notice>
          )}
        </Form>
      </Card>
    </Section>
  );
}

function Certificates() {
  const certificates = useQuery({
    queryKey: ["certificates"],
    queryFn: () => body(api.GET("/api/v1/network/certificates")),
  });
  const picker = useRef<HTMLInputElement>(null);

  async function add(file: File) {
    await api.POST("/api/v1/network/certificates", {
      params: { query: { name: file.name } },
      headers: { "Content-Type": "application/octet-stream" },
      body: [],
      bodySerializer: () => file,
    });
    await certificates.refetch();
  }

  async function remove(sha256: string) {
    await api.DELETE("/api/v1/network/certificates/{sha256}", { params: { path: { sha256 } } });
    await certificates.refetch();
  }

  return (
    <Section
      title="Certificate authorities"
      description="Trusted beside the system's. Import one, as PEM or DER, if your organisation signs its own servers or inspects traffic."
      actions={
        <Button icon={Upload} onClick={() => picker.current?.click()}>
          Import certificate
        </Button>
      }
    >
      <input
        ref={picker}
        type="file"
        hidden
        onChange={({ target }) => {
          const file = target.files?.[0];
          if (file)
            add(file)
              .catch(reportProblem)
              .finally(() => {
                target.value = "";
              });
        }}
      />
      <Loaded query={certificates}>
        {({ items }) => (
          <Card flush>
            {items.length === 0 ? (
              <Empty icon={ShieldCheck} title="None imported" />
            ) : (
              <ul className="rows">
                {items.map(({ name, sha256, subject, expires, expired }) => (
                  <li key={sha256} className="row">
                    <div className="grow">
                      <div className="row">
                        <p className="truncate">{subject || name}</p>
                        {expired && <Badge tone="warn">Expired, and not trusted</Badge>}
                      </div>
                      <p className="small muted">
                        {name}
                        {expires && ` · valid until ${formatDate(expires)}`}
                      </p>
                      <p className="mono muted verbatim">SHA-256 {sha256}</p>
                    </div>
                    <Button variant="quiet" icon={Trash2} label={`Remove ${name}`} onClick={() => remove(sha256)} />
                  </li>
                ))}
              </ul>
            )}
          </Card>
        )}
      </Loaded>
    </Section>
  );
}

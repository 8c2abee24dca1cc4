// Settings → Appearance.
import { THEMES, theme } from "@/app/theme";
import { Card, Section, Segments } from "@/components";

export default function Appearance() {
  return (
    <Section title="Appearance">
      <Card>
        <div className="row">
          <strong className="grow">Theme</strong>
          <Segments label="Theme" value={theme.use()} options={THEMES} onChange={theme.set} />
        </div>
      </Card>
    </Section>
  );
}

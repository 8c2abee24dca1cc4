// How far a number of an answer can be trusted. Each grade has a shape of its own, and does not rest on colour.
import { Compass, Quote, Repeat, ShieldCheck, TriangleAlert } from "lucide-react";
import type { Grade } from "@/api/schema";
import { Badge } from "@/components";
import type { Look } from "@/features/studies/Status";

export const GRADES: Record<Grade, Look & { meaning: string }> = {
  verified: {
    label: "Verified",
    tone: "good",
    icon: ShieldCheck,
    meaning: "The runtime computed it, by a method that was frozen before the model could see the outcome.",
  },
  exploratory: {
    label: "Exploratory",
    tone: "warn",
    icon: Compass,
    meaning: "The runtime computed it, by a method that was chosen after the model had seen the outcome.",
  },
  reproduced: {
    label: "Reproduced",
    tone: "accent",
    icon: Repeat,
    meaning: "The model's code gave it, and gave it again in a clean workspace. Nobody checked the method.",
  },
  cited: { label: "Cited", tone: "neutral", icon: Quote, meaning: "It stands in a passage of the source." },
  unchecked: { label: "Unchecked", tone: "bad", icon: TriangleAlert, meaning: "Nothing vouches for it." },
};

export function GradeBadge({ grade, title, count }: { grade: Grade; title?: string; count?: number }) {
  const { label, tone, icon, meaning } = GRADES[grade];
  return (
    <Badge tone={tone} icon={icon} title={title ?? meaning}>
      {count === undefined ? label : `${count} ${label.toLowerCase()}`}
    </Badge>
  );
}

// What each job asks of Slurm.
import type { SlurmSettings } from "@/api/schema";
import { Card, Section } from "@/components";
import { CountField, LinesField, readFields, TextField } from "./executionFields";

export function readSlurm(form: FormData): SlurmSettings {
  const { text, count, lines } = readFields(form);
  return {
    work_folder: text("work_folder"),
    cluster: text("cluster"),
    partition: text("partition"),
    account: text("account"),
    time_minutes: count("time_minutes"),
    cpus: count("cpus"),
    memory_mib: count("memory_mib"),
    gpus: text("gpus"),
    gpu_partition: text("gpu_partition"),
    prologue: text("prologue"),
    options: lines("options"),
    poll_seconds: count("poll_seconds"),
  };
}

export function SlurmFields({ settings }: { settings: SlurmSettings }) {
  const of = <Name extends keyof SlurmSettings>(name: Name) => ({ name, value: settings[name] });
  return (
    <Section
      title="Slurm"
      description="The runtime submits each job with sbatch. Time in the queue is not charged to a study's budget."
    >
      <Card>
        <div className="fields">
          <TextField
            {...of("work_folder")}
            label="Shared work folder"
            hint="The compute nodes must see it at the same path."
            placeholder="The data directory"
          />
          <TextField {...of("cluster")} label="Cluster" hint="If the site has several." placeholder="The default" />
        </div>
        <div className="fields">
          <TextField {...of("partition")} label="Partition" placeholder="The default" />
          <TextField {...of("account")} label="Account" placeholder="The default" />
          <TextField {...of("gpu_partition")} label="Partition for GPUs" placeholder="The same" />
          <TextField {...of("gpus")} label="GPUs a job" hint="If a contract asks for one." placeholder="1, or a100:2" />
        </div>
        <div className="fields">
          <CountField {...of("time_minutes")} label="Minutes a job" placeholder="By the contract" />
          <CountField {...of("cpus")} label="CPUs a job" placeholder="1" />
          <CountField {...of("memory_mib")} label="Memory a job (MiB)" placeholder="By the contract" />
          <CountField {...of("poll_seconds")} label="Seconds between polls" placeholder="30" />
        </div>
        <div className="fields">
          <LinesField
            name="prologue"
            value={settings.prologue?.split("\n")}
            label="Set-up prologue"
            hint="Bash, run on the node before each job. Only the variables and paths named below reach the job."
            placeholder="module load openmpi"
          />
          <LinesField {...of("options")} label="Further options" hint="One a line." placeholder="--qos=short" />
        </div>
      </Card>
    </Section>
  );
}

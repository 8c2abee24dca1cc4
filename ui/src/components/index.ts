// The components that every feature builds from.
import "./controls.css";
import "./surfaces.css";
import "./browser.css";

export { Button, CopyButton } from "./Button";
export { Browser, Detail } from "./Browser";
export { Confirm, Dialog } from "./Dialog";
export { Field, Form, SearchBox, Segments, Submit, Toggle } from "./forms";
export { Empty, Failed, Loaded, Loading, Notice, Spinner } from "./states";
export { Badge, Card, Facts, Meter, Page, Section, type Tone } from "./surfaces";
export { reportProblem, Toasts, toast } from "./toasts";

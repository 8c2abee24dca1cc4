// The components that every feature builds from.
import "./controls.css";
import "./surfaces.css";
import "./browser.css";

export { Browser, Detail } from "./Browser";
export { Button, CopyButton } from "./Button";
export { Confirm, Dialog } from "./Dialog";
export { Field, Form, SearchBox, Segments, Submit, Toggle } from "./forms";
export { Empty, Failed, Loaded, Loading, Notice, Spinner } from "./states";
export { Badge, Bullets, Card, Facts, Meter, Page, Section, type Tone } from "./surfaces";
export { reportProblem, Toasts, toast } from "./toasts";

// Settings → Papers: the literature services, the user's library, and search by meaning.
import { Library } from "./Library";
import { Meaning } from "./Meaning";
import { Services } from "./Services";

export default function Papers() {
  return (
    <>
      <Services />
      <Library />
      <Meaning />
    </>
  );
}

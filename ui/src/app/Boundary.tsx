// Keeps a fault in one page from blanking the window, and covers the wait for a page's code.
import { Component, type ReactNode, Suspense } from "react";
import { Button, Failed, Loading } from "@/components";

export class Boundary extends Component<{ children: ReactNode }, { error?: unknown }> {
  state: { error?: unknown } = {};

  static getDerivedStateFromError(error: unknown) {
    return { error };
  }

  render() {
    if (!this.state.error) return <Suspense fallback={<Loading />}>{this.props.children}</Suspense>;
    return (
      <div className="load-failure">
        <Failed error={this.state.error} action={<Button onClick={() => location.reload()}>Reload</Button>} />
      </div>
    );
  }
}

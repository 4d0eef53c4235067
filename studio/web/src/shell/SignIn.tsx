import { useState } from "preact/hooks";
import { token } from "../api/client";
import { Button } from "../ui/Button";
import { TextField } from "../ui/Field";
import { Problem } from "../ui/Notice";
import { Prose } from "../ui/Prose";

export function SignIn({ onToken }: { onToken: (token: string) => void }) {
  const [typed, setTyped] = useState("");
  function submit(event: Event) {
    event.preventDefault();
    onToken(typed.trim().replace(/^.*#token=/, ""));
  }
  return (
    <main class="sign-in">
      <form class="card stack" onSubmit={submit}>
        <h1 class="brand">
          <img src="/assets/icon.svg" alt="" />
          Tappet studio
        </h1>
        <Prose text="Give your client’s token from `tappet token add`, or the address that `tappet studio` printed." />
        <TextField label="Token" secret required pattern="\s*[!-~]+\s*" value={typed} onChange={setTyped} />
        <Problem error={token.value ? "The server does not accept that token." : undefined} />
        <Button kind="primary" submit>
          Open the studio
        </Button>
      </form>
    </main>
  );
}

import { connection, token } from "../api/client";
import { Compose, Conflict } from "../compose/Compose";
import { Debug } from "../debug/Debug";
import { Deploy } from "../deploy/Deploy";
import { current, isChanged } from "../editor/buffers";
import { save } from "../editor/files";
import { Monitor } from "../monitor/Monitor";
import { Boundary } from "../ui/Boundary";
import { Button } from "../ui/Button";
import { Icon } from "../ui/Icon";
import { Problem, report, Toast } from "../ui/Notice";
import { Tabs } from "../ui/Tabs";
import { DropZone } from "./DropZone";
import { keyName, useKeys } from "./keys";
import { modal, openModal } from "./modal";
import { OpenProgram } from "./OpenProgram";
import { Shortcuts } from "./Shortcuts";
import { SignIn } from "./SignIn";
import { hasFolder, session } from "./session";
import { connect, isReady, signOut, startError } from "./start";
import { isDark, toggleTheme } from "./theme";
import { show, VIEWS, type View, view } from "./view";

const PAGES = { compose: Compose, debug: Debug, deploy: Deploy, monitor: Monitor };
const TABS = (Object.keys(VIEWS) as View[]).map((id, index) => ({ id, label: VIEWS[id], key: `Alt+${index + 1}` }));

function Header() {
  const open = () => openModal(<OpenProgram />);
  const help = () => openModal(<Shortcuts />);
  useKeys({
    ...Object.fromEntries(TABS.map(({ id, key }) => [key, () => show(id)])),
    "Mod+P": open,
    "Mod+S": () => save().catch(report),
    "?": help,
  });
  return (
    <header class="top">
      <div class="row">
        <h1 class="brand">
          <img src="/assets/icon.svg" alt="" />
          Tappet
        </h1>
        <Button kind="quiet" hint={`Open a program (${keyName("Mod+P")})`} onClick={open}>
          {session.value?.folder && <span class="muted folder">{session.value.folder} /</span>}
          <span class="cut">{current.value?.path}</span>
          {current.value && isChanged(current.value) && <span class="unsaved" role="img" aria-label="unsaved" />}
          <Icon name="down" />
        </Button>
      </div>
      <Tabs
        label="Views"
        tabs={TABS.map((tab) => ({ ...tab, hint: keyName(tab.key) }))}
        current={view.value}
        onPick={show}
      />
      <div class="row end">
        <Button icon="keyboard" label="Keyboard shortcuts" hint="?" onClick={help} />
        <Button
          icon={isDark.value ? "sun" : "moon"}
          label={isDark.value ? "Light theme" : "Dark theme"}
          onClick={toggleTheme}
        />
        {!hasFolder() && token.value && <Button icon="leave" label="Sign out" onClick={signOut} />}
      </div>
    </header>
  );
}

export function App() {
  if (connection.value === "refused") return <SignIn onToken={connect} />;
  if (!isReady.value) {
    return (
      <Problem error={startError.value}>
        <Button onClick={() => connect(token.value)}>Try again</Button>
      </Problem>
    );
  }
  const Page = PAGES[view.value];
  return (
    <>
      <Header />
      {connection.value === "down" && (
        <Problem error="The server does not answer. Your edits are kept in this tab while it keeps trying." />
      )}
      <Conflict />
      <main aria-label={VIEWS[view.value]}>
        <Boundary key={view.value}>
          <Page />
        </Boundary>
      </main>
      {modal.value}
      <DropZone />
      <Toast />
    </>
  );
}

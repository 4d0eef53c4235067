import { render } from "preact";
import { App } from "./shell/App";
import { start } from "./shell/start";

start();
render(<App />, document.body);

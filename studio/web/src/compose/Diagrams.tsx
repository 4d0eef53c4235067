import type { Analysis, GraphNode, Machine } from "../api/studio";
import { analysis } from "../editor/analysis";
import { current } from "../editor/buffers";
import { Pipeline } from "../graph/Pipeline";
import { States } from "../graph/States";
import { useKeys } from "../shell/keys";
import { openModal } from "../shell/modal";
import { Button } from "../ui/Button";
import { Empty } from "../ui/Notice";
import { Tabs } from "../ui/Tabs";
import { AddInput, AddMachine, AddOutput, AddState, connect } from "./dialogs";
import { NodeInspector, StateInspector, TransitionInspector } from "./Inspector";
import { Palette } from "./Palette";
import { chooseData } from "./samples";
import { machine, node, nodeId, part, selectNode, selectPart, showMachine } from "./selection";
import { AddTransition } from "./TransitionForm";

const addStep = (after: GraphNode | undefined) => openModal(<Palette after={after} />);
const addInput = () => openModal(<AddInput />);

function PipelinePane({ graph, diagnostics }: Analysis) {
  const isEmpty = graph.nodes.length === 0;
  const errors = diagnostics.filter(({ severity }) => severity === "error");
  const faulty = graph.nodes.filter(({ range }) => errors.some(({ from }) => from >= range.from && from < range.to));
  const actions = {
    A: () => isEmpty || addStep(node.value),
    I: addInput,
    O: () => isEmpty || openModal(<AddOutput />),
    M: () => openModal(<AddMachine />),
  };
  useKeys(actions);
  return (
    <>
      <fieldset class="bar tools" disabled={current.value?.readOnly}>
        <Button icon="plus" kind="quiet" hint="I" onClick={actions.I}>
          Input
        </Button>
        <Button icon="plus" kind="quiet" hint="A" disabled={isEmpty} onClick={actions.A}>
          Step
        </Button>
        <Button icon="plus" kind="quiet" hint="O" disabled={isEmpty} onClick={actions.O}>
          Output
        </Button>
        <Button icon="plus" kind="quiet" hint="M" onClick={actions.M}>
          Machine
        </Button>
        <span class="spacer" />
        <Button icon="upload" kind="quiet" onClick={chooseData}>
          Declare from data
        </Button>
      </fieldset>
      {isEmpty ? (
        <Empty icon="graph" title="A pipeline starts with an input">
          <p>Drop a CSV or JSON file anywhere on this page to get its declaration, or describe the events yourself.</p>
          <div class="row">
            <Button kind="primary" onClick={chooseData}>
              Choose a data file
            </Button>
            <Button onClick={addInput}>Describe an input</Button>
          </div>
        </Empty>
      ) : (
        <Pipeline
          key={current.value?.path}
          graph={graph}
          selected={nodeId.value}
          faulty={new Set(faulty.map(({ id }) => id))}
          onSelect={selectNode}
          onOpen={(opened) => opened.machine && showMachine(opened.machine)}
          onAddAfter={addStep}
          onConnect={connect}
        />
      )}
      {node.value && <NodeInspector key={JSON.stringify([node.value.id, node.value.arguments])} node={node.value} />}
    </>
  );
}

function MachinePane({ machine }: { machine: Machine }) {
  const actions = {
    S: () => machine.editable && openModal(<AddState machine={machine} />),
    T: () => machine.editable && openModal(<AddTransition machine={machine} />),
  };
  useKeys(actions);
  const { state, transition: index } = part.value ?? {};
  const transition = index === undefined ? undefined : machine.transitions[index];
  return (
    <>
      <div class="bar tools">
        {machine.editable ? (
          <>
            <Button icon="plus" kind="quiet" hint="S" onClick={actions.S}>
              State
            </Button>
            <Button icon="plus" kind="quiet" hint="T" onClick={actions.T}>
              Transition
            </Button>
          </>
        ) : (
          <p class="muted">
            {machine.location.file
              ? `Declared in ${machine.location.file}.`
              : "A pattern’s steps are edited in the text."}
          </p>
        )}
      </div>
      <States machine={machine} selected={part.value} onSelect={selectPart} />
      {state !== undefined && machine.states.some(({ name }) => name === state) && (
        <StateInspector machine={machine} name={state} />
      )}
      {index !== undefined && transition && (
        <TransitionInspector
          key={JSON.stringify({ ...transition, index, range: null })}
          machine={machine}
          index={index}
          transition={transition}
        />
      )}
    </>
  );
}

export function Diagrams() {
  if (!analysis.value) return null;
  // The library's machines are reached from their steps, and would crowd the program's own.
  const listed = analysis.value.machines.filter((each) => each.location.file === null || each === machine.value);
  const tabs = [{ id: "", label: "Pipeline" }, ...listed.map(({ id, name }) => ({ id, label: name }))];
  return (
    <>
      <div class="bar">
        <Tabs label="Diagrams" tabs={tabs} current={machine.value?.id ?? ""} onPick={showMachine} />
      </div>
      {machine.value ? (
        <MachinePane key={machine.value.id} machine={machine.value} />
      ) : (
        <PipelinePane {...analysis.value} />
      )}
    </>
  );
}

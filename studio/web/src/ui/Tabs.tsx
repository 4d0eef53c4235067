import type { ComponentChildren } from "preact";

export interface Tab<Id> {
  id: Id;
  label: ComponentChildren;
  hint?: string;
}

interface Props<Id> {
  label: string;
  tabs: Tab<Id>[];
  current: Id;
  onPick: (id: Id) => void;
}

/** One tab stop; the arrow keys move within it. */
export function Tabs<Id extends string>({ label, tabs, current, onPick }: Props<Id>) {
  function onKeyDown(event: KeyboardEvent) {
    const at = tabs.findIndex((tab) => tab.id === current);
    const to = { ArrowRight: at + 1, ArrowLeft: at - 1, Home: 0, End: -1 }[event.key];
    if (to === undefined || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    const index = (to + tabs.length) % tabs.length;
    ((event.currentTarget as HTMLElement).children[index] as HTMLElement).focus();
    onPick((tabs[index] as Tab<Id>).id);
  }
  return (
    <div class="tabs" role="tablist" aria-label={label} onKeyDown={onKeyDown}>
      {tabs.map((tab) => (
        <button
          key={tab.id}
          type="button"
          role="tab"
          title={tab.hint}
          aria-selected={tab.id === current}
          tabIndex={tab.id === current ? 0 : -1}
          onClick={() => onPick(tab.id)}
        >
          {tab.label}
        </button>
      ))}
    </div>
  );
}

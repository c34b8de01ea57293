// What `h` takes and gives.

type VNode = import("preact").VNode<any>;

/** What an element may hold. */
type Child = VNode | string | number | boolean | null | undefined | Child[];

/** What a component may return. It is never bare text, so all text passes through `h`. */
type Drawn = VNode | "" | false | null | undefined | Drawn[];

type Tone = "good" | "waits" | "warn" | "bad" | "quiet";

interface Attributes {
  onClick?: (event: MouseEvent) => void;
  onKeyDown?: (event: KeyboardEvent) => void;
  onInput?: (event: Event & { currentTarget: HTMLInputElement }) => void;
  onBeforeInput?: (event: InputEvent) => void;
  onToggle?: (event: Event & { currentTarget: HTMLDetailsElement }) => void;
  onSubmit?: (event: Event) => void;
  onCancel?: (event: Event) => void;
  [name: string]: unknown;
}

interface Describe {
  /** `h("p.note", { onClick }, "text", child)`. A child that is false or null is left out. */
  (name: string, attributes?: Attributes | Child, ...children: Child[]): VNode;
  /** `h(Card, { action })`. */
  <Props>(component: (props: Props) => Drawn, props?: NoInfer<Props> & { key?: string | number }): VNode;
}

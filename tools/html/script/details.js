/* The panel that describes the selection and shows its stack. With none, it shows the failure. */

/**
 * @param {Model} model
 * @param {number} index
 * @param {Choice} choice
 */
function frameButton(model, index, choice) {
  const frame = model.frames[index];
  const place = make("span", "muted", frame.source ? frame.name : frame.place);
  const name = make("span", "code", frame.source ? frame.place : frame.name);
  const button = makeButton(
    frame.user ? "plain frame user" : "plain frame",
    () => choose(frameChoice(model, index, choice.stacks)),
    name,
    place
  );
  button.dataset.place = String(model.places[index]);
  return button;
}

/**
 * Innermost first, with each run of frames that say little folded into one line.
 * @param {Model} model
 * @param {number} stack
 * @param {Choice} choice
 */
function stackElements(model, stack, choice) {
  const frames = framesOf(model, stack);
  if (!frames.length) return [make("p", "muted", "No stack was recorded.")];
  const telling = Object.values(FRAME_FILTERS).find((isShown) =>
    frames.some((frame) => isShown(model.frames[frame]))
  );
  /** @type {(frame: number) => boolean} */
  const isOpen = (frame) =>
    !telling ||
    telling(model.frames[frame]) ||
    model.frames[frame].user ||
    model.places[frame] === choice.frame;
  /** @type {HTMLElement[]} */
  const elements = [];
  for (let first = 0, end = 0; first < frames.length; first = end) {
    while (end < frames.length && isOpen(frames[end]) === isOpen(frames[first])) end++;
    const buttons = frames.slice(first, end).map((frame) => frameButton(model, frame, choice));
    const summary = make("summary", "", formatCount(buttons.length, "more frame"));
    elements.push(
      ...(isOpen(frames[first]) ? buttons : [make("details", "", summary, ...buttons)])
    );
  }
  return elements;
}

/** @param {Model} model */
function restingChoice(model) {
  if (model.failure) return failureChoice(model, model.failure);
  const largest = model.owners.findIndex(({ space, bytes }) => space === state.space && bytes);
  return largest < 0 ? null : { ...ownerChoice(model, largest), kind: "Largest owner" };
}

function startDetails() {
  /** @type {Choice["stacks"]} */
  let shownStacks = [];
  byId("details-clear").addEventListener("click", () => choose(null));
  document.addEventListener("keydown", ({ key }) => key === "Escape" && choose(null));
  onChange("choice", () => {
    const { model } = state;
    const choice = state.choice || (model && restingChoice(model));
    byId("details").hidden = !choice;
    byId("details-clear").hidden = !state.choice;
    byId("views").classList.toggle("selecting", state.choice !== null);
    if (!model || !choice) return;
    byId("details-kind").textContent = choice.kind;
    byId("details-title").textContent = choice.title;
    byId("details-facts").replaceChildren(
      ...choice.facts.flatMap(([name, value]) => [make("dt", "", name), make("dd", "", value)])
    );
    // Picking one of its frames leaves the stack in place, and so keeps the focus and the folds.
    if (choice.stacks !== shownStacks)
      byId("details-stack").replaceChildren(
        ...choice.stacks.flatMap(({ title, stack }) => [
          make("h3", "", title),
          ...stackElements(model, stack, choice),
        ])
      );
    shownStacks = choice.stacks;
    const place = String(choice.frame === undefined ? -1 : model.places[choice.frame]);
    for (const button of byId("details-stack").querySelectorAll("button"))
      button.setAttribute("aria-pressed", String(button.dataset.place === place));
  });
}

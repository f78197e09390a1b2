/** A handler for a button whose action must not be repeated by the second click of a double click. */
export function oncePerClick(act: () => void): (event: MouseEvent) => void {
  return ({ detail }) => {
    if (detail <= 1) act();
  };
}

/**
 * Returns a cache with one value for each owner. A value is built again only if one of its `inputs` has
 * changed, so these must list all that `build` depends on, apart from what is constant in the owner.
 */
export function reuser<Value>() {
  const built = new WeakMap<object, { inputs: readonly unknown[]; value: Value }>();
  return (owner: object, inputs: readonly unknown[], build: () => Value): Value => {
    const last = built.get(owner);
    if (last?.inputs.every((input, index) => input === inputs[index])) return last.value;
    const value = build();
    built.set(owner, { inputs, value });
    return value;
  };
}

/** A watcher hands over the same object until it changes, so what was read from one can be kept for as long as it is. */
export function cachedPerObject<T extends object, Read extends object>(read: (object: T) => Read): (object: T) => Read {
  const known = new WeakMap<T, Read>();
  return (object) => {
    let value = known.get(object);
    if (!value) known.set(object, (value = read(object)));
    return value;
  };
}

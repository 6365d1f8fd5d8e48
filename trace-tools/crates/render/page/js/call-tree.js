// Call trees: made from paths, and read by function.

/** The tree of some paths, each with its own time. @param {string} name @param {[string[], number][]} stacks */
export function treeOf(name, stacks) {
  /** @type {PathNode} */
  const root = { name, inclusive_ns: 0, exclusive_ns: 0, children: [] };
  for (const [path, time] of stacks) {
    let node = root;
    node.inclusive_ns += time;
    for (const name of path) {
      const child = node.children.find((each) => each.name === name) ?? {
        name,
        inclusive_ns: 0,
        exclusive_ns: 0,
        children: [],
      };
      if (!node.children.includes(child)) node.children.push(child);
      child.inclusive_ns += time;
      node = child;
    }
    node.exclusive_ns += time;
  }
  /** @param {PathNode} node */
  function sort(node) {
    node.children.sort((a, b) => b.inclusive_ns - a.inclusive_ns).forEach(sort);
  }
  sort(root);
  return root;
}

/** The nodes from the root along some names, as far as the tree has them. @param {PathNode} root @param {string[]} names */
export function nodesAlong(root, names) {
  const nodes = [root];
  for (const name of names) {
    const child = nodes[nodes.length - 1].children.find((each) => each.name === name);
    if (!child) break;
    nodes.push(child);
  }
  return nodes;
}

/** Each function's time, and that of each call from one to another. A recursion counts once. @param {PathNode} root */
export function callGraph(root) {
  /** @type {Map<string, FunctionTimes>} */
  const functions = new Map();
  /** @param {PathNode} node @param {string[]} callers Outermost first. */
  function visit({ name, inclusive_ns, exclusive_ns, children }, callers) {
    const own = functions.get(name) ?? {
      name,
      inclusive_ns: 0,
      exclusive_ns: 0,
      callers: new Map(),
      callees: new Map(),
    };
    functions.set(name, own);
    own.exclusive_ns += exclusive_ns;
    if (!callers.includes(name)) own.inclusive_ns += inclusive_ns;
    const caller = callers.at(-1);
    if (
      caller !== undefined &&
      !callers.some((each, depth) => each === caller && callers[depth + 1] === name)
    ) {
      own.callers.set(caller, (own.callers.get(caller) ?? 0) + inclusive_ns);
      functions.get(caller)?.callees.set(name, own.callers.get(caller) ?? 0);
    }
    for (const child of children) visit(child, [...callers, name]);
  }
  for (const child of root.children) visit(child, []);
  return functions;
}

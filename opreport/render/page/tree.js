// The stacks of one event as a tree: all, domains, processes, and then functions.
function buildTree(data, event) {
  const newNode = (parent, label) => ({
    parent, label, depth: parent ? parent.depth + 1 : 0, self: 0, total: 0, start: 0, children: [],
  });
  const functions = data.functions.map(([name, image]) => ({ name, image }));
  const nodes = [newNode(null, { name: "all" })];
  const addChild = (parent, label) => {
    const node = newNode(parent, label);
    parent.children.push(node);
    nodes.push(node);
    return node;
  };
  const named = (parent, name) => {
    parent.byKey ??= new Map();
    if (!parent.byKey.has(name)) parent.byKey.set(name, addChild(parent, { name }));
    return parent.byKey.get(name);
  };

  for (let at = 0; at < data.stacks.length; at += 3) {
    const [domain, process, itsEvent] = data.contexts[data.stacks[at]];
    if (itsEvent !== event) continue;
    const top = named(named(nodes[0], domain), process);
    top.byKey ??= new Map();
    const missing = [];
    let frame = data.stacks[at + 1];
    for (; frame >= 0 && !top.byKey.has(frame); frame = data.frames[2 * frame]) missing.push(frame);
    let node = top.byKey.get(frame) ?? top;
    for (frame of missing.reverse()) {
      node = addChild(node, functions[data.frames[2 * frame + 1]]);
      top.byKey.set(frame, node);
    }
    node.self += data.stacks[at + 2];
  }

  // A parent comes before its children, so neither pass needs recursion.
  for (let index = nodes.length - 1; index >= 0; --index) {
    const node = nodes[index];
    node.total += node.self;
    if (node.parent) node.parent.total += node.total;
  }
  for (const node of nodes) {
    let start = node.start;
    for (const child of node.children.sort((a, b) => b.total - a.total)) {
      child.start = start;
      start += child.total;
    }
  }
  return nodes[0];
}

// Depth first. `enter` returns whether to go on into a node's children.
function walk(root, enter) {
  for (const pending = [root]; pending.length > 0;) {
    const node = pending.pop();
    if (!enter(node)) continue;
    for (let index = node.children.length - 1; index >= 0; --index) pending.push(node.children[index]);
  }
}

// Each function's own samples below `root`, and those with its callees, in which a recursion counts once.
function symbolsBelow(root) {
  const rows = new Map();
  walk(root, (node) => {
    if (node.label.image === undefined) return true;
    if (!rows.has(node.label)) rows.set(node.label, { label: node.label, self: 0, total: 0, end: 0 });
    const row = rows.get(node.label);
    row.self += node.self;
    if (node.start >= row.end) {
      row.total += node.total;
      row.end = node.start + node.total;
    }
    return true;
  });
  return [...rows.values()]
    .sort((a, b) => b.self - a.self || b.total - a.total || (a.label.name < b.label.name ? -1 : 1));
}

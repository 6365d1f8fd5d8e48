//! A wait-for graph whose nodes need all of their inputs, or any one.

/// A node's index.
pub(super) type Node = usize;

#[derive(Default)]
pub(super) struct Graph {
    inputs: Vec<Vec<Node>>,
    /// How many more of its inputs each node needs.
    needs: Vec<usize>,
}

impl Graph {
    /// A node that can always go on.
    pub fn free(&mut self) -> Node {
        self.all(Vec::new())
    }

    pub fn all(&mut self, inputs: Vec<Node>) -> Node {
        self.needs.push(inputs.len());
        self.inputs.push(inputs);
        self.inputs.len() - 1
    }

    /// With no inputs, it can never go on.
    pub fn any(&mut self, inputs: Vec<Node>) -> Node {
        let node = self.free();
        self.make_any(node, inputs);
        node
    }

    /// Redefines a node, which is how cycles come about.
    pub fn make_any(&mut self, node: Node, inputs: Vec<Node>) {
        (self.needs[node], self.inputs[node]) = (1, inputs);
    }

    /// Lets every node go on that can. What is left is stuck for good.
    pub fn release(&mut self) {
        let mut dependents = vec![Vec::new(); self.inputs.len()];
        for (node, inputs) in self.inputs.iter().enumerate() {
            inputs.iter().for_each(|&input| dependents[input].push(node));
        }
        let mut released: Vec<Node> = (0..self.needs.len()).filter(|&node| self.needs[node] == 0).collect();
        while let Some(node) = released.pop() {
            for &dependent in &dependents[node] {
                released.extend((self.needs[dependent] == 1).then_some(dependent));
                self.needs[dependent] = self.needs[dependent].saturating_sub(1);
            }
        }
        for inputs in &mut self.inputs {
            inputs.retain(|&input| self.needs[input] > 0);
        }
    }

    pub fn is_stuck(&self, node: Node) -> bool {
        self.needs[node] > 0
    }

    /// After [`release`](Self::release), the inputs that hold a node up.
    pub fn holders(&self, node: Node) -> &[Node] {
        &self.inputs[node]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_free_input_releases_any_and_not_all() {
        let mut graph = Graph::default();
        let [free, a, b, c, d] = [(); 5].map(|()| graph.free());
        let both = graph.all(vec![free, d]);
        graph.make_any(a, vec![b, free]);
        graph.make_any(b, vec![a]);
        graph.make_any(c, vec![both]);
        graph.make_any(d, vec![c]);
        graph.release();
        assert_eq!([a, b, c, d].map(|node| graph.is_stuck(node)), [false, false, true, true]);
        assert_eq!(graph.holders(both), [d]);
    }
}

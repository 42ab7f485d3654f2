/// A recurrent layer in ONNX's layout. The first axis of each weight is the direction.
pub struct Recurrent<'a, B: Backend> {
    pub input_weight: Tensor<B, 3>,
    pub hidden_weight: Tensor<B, 3>,
    /// The biases of the input, then those of the hidden state.
    pub bias: Option<Tensor<B, 2>>,
    /// How many steps each sequence of the batch has.
    pub lengths: Option<Tensor<B, 1, Int>>,
    /// Whether each direction runs backwards.
    pub backwards: &'a [bool],
    /// Those of the first direction, then those of the second.
    pub activations: &'a [fn(Tensor<B, 2>) -> Tensor<B, 2>],
    /// Bounds what goes into a gate.
    pub clip: Option<f64>,
}

impl<B: Backend> Recurrent<'_, B> {
    /// A direction's activation number `index`, applied to the input of a gate.
    fn gate(&self, direction: usize, index: usize, x: Tensor<B, 2>) -> Tensor<B, 2> {
        let x = match self.clip {
            Some(bound) => x.clamp(-bound, bound),
            None => x,
        };
        self.activations[direction * self.activations.len() / self.backwards.len() + index](x)
    }

    /// Runs `step` over `[steps, batch, size]` in each direction. It is given the direction, the
    /// projected input, the hidden state's weight and bias, and the states, the hidden one first.
    /// Gives every hidden state, and the last of all states.
    fn run<const S: usize>(
        &self,
        x: Tensor<B, 3>,
        initial: [Option<Tensor<B, 3>>; S],
        step: impl Fn(usize, Tensor<B, 2>, [Tensor<B, 2>; 2], [Tensor<B, 2>; S]) -> [Tensor<B, 2>; S],
    ) -> (Tensor<B, 4>, [Tensor<B, 3>; S]) {
        let [steps, batch, _] = x.dims();
        let [directions, gates, size] = self.hidden_weight.dims();
        let options = (&x.device(), x.dtype());
        let zeros = || Tensor::zeros([directions, batch, size], options);
        let initial = initial.map(|state| state.unwrap_or_else(zeros));
        let bias = self.bias.clone();
        let bias = bias.unwrap_or_else(|| Tensor::zeros([directions, 2 * gates], options));
        let ended = |time: usize| {
            let lengths = self.lengths.clone()?;
            Some(lengths.lower_equal_elem(time as i64).reshape([batch, 1]))
        };

        let (mut outputs, mut last) = (Vec::new(), Vec::new());
        for (direction, &backwards) in self.backwards.iter().enumerate() {
            let own = |all: &Tensor<B, 3>| all.clone().narrow(0, direction, 1).squeeze_dim::<2>(0);
            let [input_bias, hidden_bias] = split_evenly(bias.clone().narrow(0, direction, 1), 1);
            let hidden = [own(&self.hidden_weight).transpose(), hidden_bias];
            let inputs =
                flatten_at(x.clone(), 2).matmul(own(&self.input_weight).transpose()) + input_bias;
            let mut states = initial.each_ref().map(own);
            let mut history = Vec::with_capacity(steps);
            for count in 0..steps {
                let time = if backwards { steps - 1 - count } else { count };
                let input = inputs.clone().narrow(0, time * batch, batch);
                let mut next = step(direction, input, hidden.clone(), states.clone());
                let mut output = next[0].clone();
                if let Some(ended) = ended(time) {
                    for (new, old) in next.iter_mut().zip(states) {
                        *new = choose(ended.clone(), old, new.clone());
                    }
                    output = output.mask_fill(ended, 0);
                }
                history.push(output);
                states = next;
            }
            if backwards {
                history.reverse();
            }
            if let Some(empty) = ended(0) {
                states = states.map(|state| state.mask_fill(empty.clone(), 0));
            }
            outputs.push(Tensor::stack::<3>(history, 0));
            last.push(states);
        }
        let stack =
            |i: usize| Tensor::stack(last.iter().map(|states| states[i].clone()).collect(), 0);
        (Tensor::stack(outputs, 1), core::array::from_fn(stack))
    }
}

/// A simple recurrent layer: every hidden state, and the last.
pub fn rnn<B: Backend>(
    x: Tensor<B, 3>,
    layer: Recurrent<B>,
    hidden: Option<Tensor<B, 3>>,
) -> (Tensor<B, 4>, Tensor<B, 3>) {
    let (all, [last]) = layer.run(x, [hidden], |direction, input, [weight, bias], [hidden]| {
        [layer.gate(direction, 0, input + hidden.matmul(weight) + bias)]
    });
    (all, last)
}

/// A gated recurrent unit: every hidden state, and the last.
pub fn gru<B: Backend>(
    x: Tensor<B, 3>,
    layer: Recurrent<B>,
    hidden: Option<Tensor<B, 3>>,
    linear_before_reset: bool,
) -> (Tensor<B, 4>, Tensor<B, 3>) {
    let (all, [last]) = layer.run(x, [hidden], |direction, input, [weight, bias], [hidden]| {
        let [input, weight, bias] =
            [input, weight, bias].map(|all| split_evenly::<B, 2, 3, _>(all, 1));
        let project =
            |i: usize, state: Tensor<B, 2>| state.matmul(weight[i].clone()) + bias[i].clone();
        let [update, reset] =
            [0, 1].map(|i| layer.gate(direction, 0, input[i].clone() + project(i, hidden.clone())));
        let recalled = match linear_before_reset {
            true => reset * project(2, hidden.clone()),
            false => project(2, reset * hidden.clone()),
        };
        let candidate = layer.gate(direction, 1, input[2].clone() + recalled);
        [(update.clone().neg() + 1) * candidate + update * hidden]
    });
    (all, last)
}

/// A long short-term memory: every hidden state, the last, and the last cell state.
pub fn lstm<B: Backend>(
    x: Tensor<B, 3>,
    layer: Recurrent<B>,
    hidden: Option<Tensor<B, 3>>,
    cell: Option<Tensor<B, 3>>,
    peepholes: Option<Tensor<B, 2>>,
) -> (Tensor<B, 4>, Tensor<B, 3>, Tensor<B, 3>) {
    let (all, [hidden, cell]) = layer.run(
        x,
        [hidden, cell],
        |direction, input, [weight, bias], [hidden, cell]| {
            let size = hidden.dims()[1];
            let peeking_gate = |i: usize, x: Tensor<B, 2>, cell: &Tensor<B, 2>| {
                let x = match peepholes.clone() {
                    Some(all) => {
                        x + all.narrow(0, direction, 1).narrow(1, i * size, size) * cell.clone()
                    }
                    None => x,
                };
                layer.gate(direction, 0, x)
            };
            let [admit, output, forget, candidate] =
                split_evenly(input + hidden.matmul(weight) + bias, 1);
            let admitted = peeking_gate(0, admit, &cell) * layer.gate(direction, 1, candidate);
            let cell = peeking_gate(2, forget, &cell) * cell + admitted;
            let shown = layer.activations[3 * direction + 2](cell.clone());
            [peeking_gate(1, output, &cell) * shown, cell]
        },
    );
    (all, hidden, cell)
}

//! A module's weights as a list of flat tensors, in the order of its fields.

use burn::module::{Module, ModuleMapper, ModuleVisitor, Param};
use burn::tensor::{Gradients, Tensor};

use crate::ops;

/// One weight tensor of a module.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// The path of fields, such as `blocks.0.first.weight`.
    pub name: String,
    /// The tensor's own shape.
    pub shape: Vec<usize>,
    /// Its numbers, outside the autodiff graph.
    pub values: Tensor<1>,
}

/// The weights of `module`.
pub fn list(module: &impl Module) -> Vec<Parameter> {
    #[derive(Default)]
    struct Lister {
        path: Vec<String>,
        found: Vec<Parameter>,
    }
    impl ModuleVisitor for Lister {
        fn enter_module(&mut self, name: &str, _: &str) {
            self.path.push(name.to_owned());
        }
        fn exit_module(&mut self, _: &str, _: &str) {
            self.path.pop();
        }
        fn visit_float<const D: usize>(&mut self, parameter: &Param<Tensor<D>>) {
            let tensor = parameter.val();
            self.found.push(Parameter {
                name: self.path.join("."),
                shape: tensor.dims().to_vec(),
                values: flat(tensor),
            });
        }
    }
    let mut lister = Lister::default();
    module.visit(&mut lister);
    lister.found
}

/// The gradient of each weight of `module`, or `None` where the loss does not depend on it.
pub fn gradients(module: &impl Module, all: Gradients) -> Vec<Option<Tensor<1>>> {
    struct Collector(Gradients, Vec<Option<Tensor<1>>>);
    impl ModuleVisitor for Collector {
        fn visit_float<const D: usize>(&mut self, parameter: &Param<Tensor<D>>) {
            self.1
                .push(parameter.val().grad_remove(&mut self.0).map(flat));
        }
    }
    let mut collector = Collector(all, Vec::new());
    module.visit(&mut collector);
    collector.1
}

/// Replaces each weight of `module` by `function(index, weight)`.
pub fn map<M: Module>(module: M, function: impl FnMut(usize, Tensor<1>) -> Tensor<1>) -> M {
    struct Mapper<F>(F, usize);
    impl<F: FnMut(usize, Tensor<1>) -> Tensor<1>> ModuleMapper for Mapper<F> {
        fn map_float<const D: usize>(&mut self, parameter: Param<Tensor<D>>) -> Param<Tensor<D>> {
            let index = self.1;
            self.1 += 1;
            parameter.map(|tensor| {
                let (shape, autodiff) = (tensor.dims(), tensor.is_autodiff());
                let trained = tensor.is_require_grad();
                let tensor = self.0(index, flat(tensor)).reshape(shape);
                if autodiff {
                    tensor.autodiff().set_require_grad(trained)
                } else {
                    tensor
                }
            })
        }
    }
    module.map(&mut Mapper(function, 0))
}

/// `decay·average + (1 − decay)·current`, weight by weight.
pub fn moving_average<M: Module>(average: M, current: &M, decay: f64) -> M {
    let current = list(current);
    map(average, |index, average| {
        ops::follow(average, current[index].values.clone(), decay)
    })
}

fn flat<const D: usize>(tensor: Tensor<D>) -> Tensor<1> {
    let count = tensor.shape().num_elements();
    tensor.without_autodiff().reshape([count])
}

//! One graph on one device.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use clforge_opencl::{Arg, Buffer, Queue};
use clforge_tune::Reason;

use super::layers::Layers;
use super::plan::{Launch, Operand, Pass, Plan, Planner};
use super::storage::{Place, Storage};
use super::transfer::{PACKET_WORDS, Transfer};
use super::{Choices, Class, Failure, Gpu, Kernel, Result, Tile, Variant};
use crate::backend::{Batch, Logits, Sample, Timing};
use crate::graph::{Extent, Graph, Op, Size};

/// The most samples in one pass. More would take memory and gain nothing.
const LONGEST_PASS: usize = 256;
/// Plans that are kept. A caller with ever new batch sizes must not make memory grow.
const MOST_PLANS: usize = 256;

pub struct Session {
    gpu: Rc<Gpu>,
    graph: Arc<Graph>,
    layers: Layers,
    choices: Choices,
    storage: Storage,
    plans: HashMap<Pass, Rc<Plan>>,
    transfers: [Transfer; 2],
    /// The width and height of each sample's board, and the host's copy of them.
    boards: (Buffer, Vec<[i32; 2]>),
    packets: Buffer,
    serial: u32,
}

impl Session {
    /// Nothing is compiled or uploaded until it is needed.
    pub fn new(gpu: Rc<Gpu>, graph: Arc<Graph>, choices: Choices) -> Result<Self> {
        let layers = Layers::new(&graph)?;
        let longest_row = graph.tensors.iter().map(|shape| super::pitch(shape.channels)).max();
        Ok(Self {
            storage: Storage::new(gpu.clone(), choices.half(), longest_row.unwrap_or(8)),
            boards: (gpu.context().buffer(LONGEST_PASS * 8)?, Vec::new()),
            packets: gpu.context().buffer(PACKET_WORDS * 4)?,
            plans: HashMap::new(),
            transfers: Default::default(),
            serial: fastrand::u32(..),
            gpu,
            graph,
            layers,
            choices,
        })
    }

    /// Another session for the same graph, with buffers of its own.
    pub fn sibling(&self) -> Result<Self> {
        Self::new(self.gpu.clone(), self.graph.clone(), self.choices.clone())
    }

    /// Makes every GEMM use `tile`.
    pub fn force(&mut self, tile: Tile) {
        self.choices.forced = Some(tile);
        self.plans.clear();
    }

    /// Zeroes every tensor, so that a kernel that writes nothing cannot pass on an earlier answer.
    pub fn scrub(&self) -> Result<()> {
        self.storage.scrub()
    }

    /// The samples on `canvas` that one pass takes: few enough for every buffer to fit, and for
    /// every launch to be short.
    pub fn longest_pass(&self, canvas: Size) -> usize {
        let points = canvas.points();
        let attention = self.graph.ops.iter().filter_map(|op| match op {
            Op::Attention(op) => Some((2 * op.heads * (op.key_dim + op.value_dim) * points) as f64),
            _ => None,
        });
        let gemms = self.layers.board_gemms().map(|shape| shape.flops());
        let flops = gemms.chain(attention).fold(1.0, f64::max) * points as f64;
        let by_time = self.gpu.device.flops_per_launch(self.choices.kernels) / flops;

        // Winograd's 36 rows a tile are the most that a tensor can take, and a packet's word is at
        // most 2.5 times a value's size.
        let rows = (36 * canvas.width.div_ceil(4) * canvas.height.div_ceil(4)).max(3 * points);
        let values = self.graph.tensors.iter().map(|shape| {
            let rows = if shape.extent == Extent::Board { rows } else { 3 * shape.rows(canvas) };
            super::pitch(shape.channels) * rows
        });
        let by_memory = self.storage.largest_room() / values.max().unwrap_or(1).max(1);
        by_memory.min(by_time as usize).clamp(1, LONGEST_PASS)
    }

    /// `batch` cut into passes of about the same length.
    pub fn passes<'a>(&self, batch: Batch<'a>) -> impl Iterator<Item = Batch<'a>> + use<'a> {
        let passes = batch.0.len().div_ceil(self.longest_pass(batch.canvas())).max(1);
        batch.0.chunks(batch.0.len().div_ceil(passes).max(1)).map(Batch)
    }

    /// Evaluates samples that [`Batch::check`] has passed.
    pub fn run(&mut self, batch: Batch) -> Result<Vec<Logits>> {
        let mut answers = Vec::with_capacity(batch.0.len());
        let mut running = None;
        for (index, samples) in self.passes(batch).enumerate() {
            self.start(index % 2, samples, pass_of(samples))?;
            if let Some((side, samples)) = running.replace((index % 2, samples)) {
                answers.extend(self.collect(side, samples)?);
            }
        }
        if let Some((side, samples)) = running {
            answers.extend(self.collect(side, samples)?);
        }
        Ok(answers)
    }

    /// Evaluates one sample with the kernels that a pass of this count and canvas gets.
    pub fn run_as(&mut self, sample: &Sample, chosen_for: (usize, Size)) -> Result<Logits> {
        let batch = Batch(std::slice::from_ref(sample));
        self.start(0, batch, Pass { chosen_for, ..pass_of(batch) })?;
        Ok(self.collect(0, batch)?.concat())
    }

    /// Builds what one pass needs, and tells which code it runs: passes with equal results differ
    /// in their sizes alone.
    pub fn code_of(&mut self, pass: Batch) -> Result<(Vec<Tile>, Vec<Variant>, bool)> {
        let plan = self.plan(pass_of(pass))?;
        let mut variants = Vec::new();
        for launch in &plan.launches {
            if !variants.contains(&launch.built.variant) {
                variants.push(launch.built.variant.clone());
            }
        }
        Ok((plan.tiles.clone(), variants, pass_of(pass).mixed))
    }

    /// Whether a pass like this one has been planned, and so has run or failed before.
    pub fn has_met(&self, pass: Batch) -> bool {
        self.plans.contains_key(&pass_of(pass))
    }

    /// Keeps the compiled kernels on disk if their answers were `right`, and removes them if not.
    pub fn settle_binaries(&self, right: bool) {
        for Launch { built, .. } in self.plans.values().flat_map(|plan| &plan.launches) {
            if right { self.gpu.keep(built) } else { self.gpu.discard(built) }
        }
    }

    /// Puts one pass's inputs on the device, for [`Self::time`].
    pub fn load(&mut self, samples: Batch) -> Result<()> {
        let plan = self.plan(pass_of(samples))?;
        self.upload(0, samples, &plan)
    }

    /// The seconds that the layers take for the samples last loaded, by the host's clock: some
    /// drivers' own is wrong. They run `repeats` times in a row.
    pub fn time(&mut self, samples: Batch, repeats: usize) -> Result<f64> {
        self.gpu.pulse.in_time(Instant::now())?;
        let plan = self.plan(pass_of(samples))?;
        self.reserve(&plan)?;
        self.gpu.queue.finish()?;
        let started = Instant::now();
        for launch in std::iter::repeat_n(&plan.launches, repeats).flatten() {
            if launch.built.variant.kernel != Kernel::Gather {
                self.launch(&self.gpu.queue, launch, false)?;
            }
        }
        self.gpu.queue.finish()?;
        self.gpu.pulse.beat();
        Ok(started.elapsed().as_secs_f64() / repeats as f64)
    }

    /// Where the device's time goes in a batch, by the driver's clock, slowest first.
    pub fn profile(&mut self, batch: Batch) -> Result<Vec<Timing>> {
        let mut timings = Vec::new();
        self.passes(batch).try_for_each(|pass| self.add_timings(pass, &mut timings))?;
        timings.sort_by(|left, right| right.seconds.total_cmp(&left.seconds));
        Ok(timings)
    }

    fn add_timings(&mut self, samples: Batch, timings: &mut Vec<Timing>) -> Result<()> {
        self.load(samples)?;
        self.gpu.queue.finish()?;
        let (plan, queue) = (self.plan(pass_of(samples))?, self.gpu.context().profiling_queue()?);
        let events = plan.launches.iter().map(|launch| self.launch(&queue, launch, true));
        let events = events.collect::<Result<Vec<_>>>()?;
        for (launch, event) in plan.launches.iter().zip(events.into_iter().flatten()) {
            let seconds = event.duration()?.as_secs_f64();
            match timings.iter_mut().find(|timing| timing.name == launch.label) {
                Some(timing) => {
                    timing.launches += 1;
                    timing.seconds += seconds;
                }
                None => timings.push(Timing { name: launch.label.clone(), launches: 1, seconds }),
            }
        }
        Ok(())
    }

    fn plan(&mut self, pass: Pass) -> Result<Rc<Plan>> {
        if let Some(plan) = self.plans.get(&pass) {
            return Ok(plan.clone());
        }
        if !(1..=LONGEST_PASS).contains(&pass.count) {
            return Err(Failure::new(Reason::Unsupported, "too many samples for one pass"));
        }
        if self.plans.len() >= MOST_PLANS {
            self.plans.clear();
        }
        let Self { gpu, graph, layers, choices, storage, .. } = self;
        let planner =
            Planner { gpu, original: graph, layers, choices, storage, pass, plan: Plan::default() };
        let plan = Rc::new(planner.plan()?);
        self.plans.insert(pass, plan.clone());
        Ok(plan)
    }

    fn reserve(&mut self, plan: &Plan) -> Result<()> {
        plan.needs.iter().try_for_each(|(&place, &values)| self.storage.reserve(place, values))
    }

    fn upload(&mut self, side: usize, samples: Batch, plan: &Plan) -> Result<()> {
        self.reserve(plan)?;
        if self.packets.size() < plan.packets * PACKET_WORDS * 4 {
            self.packets = self.gpu.context().buffer(plan.packets * PACKET_WORDS * 4)?;
        }
        let queue = &self.gpu.queue;
        let boards =
            samples.0.iter().map(|sample| [sample.size.width as i32, sample.size.height as i32]);
        let boards: Vec<_> = boards.collect();
        if !self.boards.1.starts_with(&boards) {
            self.boards.1.clear();
            queue.write(&self.boards.0, 0, boards.as_flattened())?;
            self.boards.1 = boards;
        }
        let to = |tensor| {
            let room = self.storage.room(Place::Slot(self.layers.slots.of(tensor)));
            (queue, &room.buffer, self.choices.half())
        };
        self.transfers[side].global.global(to(Graph::GLOBAL), samples)?;
        self.transfers[side].spatial.spatial(to(Graph::SPATIAL), samples, samples.canvas())
    }

    fn start(&mut self, side: usize, samples: Batch, pass: Pass) -> Result<()> {
        self.gpu.pulse.in_time(Instant::now())?;
        let plan = self.plan(pass)?;
        self.upload(side, samples, &plan)?;
        self.serial = self.serial.wrapping_add(1);
        let queue = &self.gpu.queue;
        for launch in &plan.launches {
            self.launch(queue, launch, false)?;
            // A phone's watchdog times what is submitted together, not each launch.
            if self.gpu.device.class() == Class::Phone {
                queue.flush()?;
            }
        }
        self.transfers[side].download(queue, &self.packets, plan.packets, self.serial)?;
        Ok(queue.flush()?)
    }

    fn collect(&mut self, side: usize, samples: Batch) -> Result<Vec<Logits>> {
        let answers = self.transfers[side].answers(&self.gpu.queue, &self.graph, samples);
        self.gpu.pulse.beat();
        answers
    }

    fn launch(
        &self,
        queue: &Queue,
        launch: &Launch,
        timed: bool,
    ) -> Result<Option<clforge_opencl::Event>> {
        let Launch { built, operands, groups, label } = launch;
        let mut kernel = built.kernel.borrow_mut();
        for (index, operand) in (0..).zip(operands) {
            let argument = match operand {
                Operand::Room(place) => Arg::Buffer(&self.storage.room(*place).buffer),
                Operand::Zeros(place) => Arg::I32(self.storage.room(*place).capacity as i32),
                Operand::Fixed(buffer) => Arg::Buffer(buffer),
                Operand::Boards => Arg::Buffer(&self.boards.0),
                Operand::Packets => Arg::Buffer(&self.packets),
                Operand::Serial => Arg::U32(self.serial),
                Operand::Int(value) => Arg::I32(*value as i32),
                Operand::Float(value) => Arg::F32(*value),
            };
            kernel.set_arg(index, argument)?;
        }
        let local = [built.variant.lanes, 1, 1];
        let global = [groups[0] * local[0], groups[1], groups[2]];
        let launched = if timed {
            queue.launch_with_event(&kernel, &global, Some(&local)).map(Some)
        } else {
            queue.launch(&kernel, &global, Some(&local)).map(|()| None)
        };
        launched.map_err(|error| Failure::new(Reason::LaunchFailed, format!("{label}: {error}")))
    }
}

fn pass_of(samples: Batch) -> Pass {
    let (count, canvas) = (samples.0.len(), samples.canvas());
    let mixed = samples.0.iter().any(|sample| sample.size != canvas);
    Pass { count, canvas, mixed, chosen_for: (count, canvas) }
}

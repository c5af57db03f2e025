//! One graph on one device.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use clforge_opencl::{Arg, Buffer, Event, Queue};
use clforge_tune::Reason;

use super::gpu::Built;
use super::layers::Layers;
use super::pace::Pace;
use super::plan::{Launch, Operand, Pass, Plan, plan};
use super::storage::{Place, Storage};
use super::transfer::{PACKET_WORDS, Transfer};
use super::{Choices, Class, Failure, Gpu, Kernel, Result, Tile, Variant};
use crate::backend::{Batch, Logits, Sample, Timing};
use crate::graph::{Extent, Graph, Op, Size};

/// The most samples in one pass. More would take memory and gain nothing.
const LONGEST_PASS: usize = 256;
/// Plans that are kept. A caller with ever new batch sizes must not make memory grow.
const MOST_PLANS: usize = 512;

/// A plan whose programs and weights are on the device.
struct Ready {
    plan: Plan,
    /// One for each launch.
    built: Vec<Rc<Built>>,
}

impl Ready {
    fn launches(&self) -> impl Iterator<Item = (&Launch, &Built)> + Clone {
        self.plan.launches.iter().zip(self.built.iter().map(Rc::as_ref))
    }
}

pub struct Session {
    gpu: Rc<Gpu>,
    graph: Arc<Graph>,
    layers: Layers,
    choices: Choices,
    storage: Storage,
    plans: HashMap<Pass, Rc<Ready>>,
    pace: Pace,
    /// A phone's watchdog times what is submitted together, not each launch.
    flushes: bool,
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
        let choices = choices.within_memory(&gpu.device, &layers);
        let longest_row = graph.tensors.iter().map(|shape| super::pitch(shape.channels)).max();
        Ok(Self {
            storage: Storage::new(gpu.clone(), choices.half(), longest_row.unwrap_or(8)),
            boards: (gpu.context().buffer(LONGEST_PASS * 8)?, Vec::new()),
            packets: gpu.context().buffer(PACKET_WORDS * 4)?,
            plans: HashMap::new(),
            pace: Pace::new(&gpu.device, choices.kernels),
            flushes: gpu.device.class() == Class::Phone,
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
        self.forget_plans();
    }

    /// After this it [has met](Self::has_met) no pass.
    pub fn forget_plans(&mut self) {
        self.plans.clear();
    }

    /// Cuts every launch that can be into single work-groups, until the next run ends.
    #[cfg(test)]
    pub(super) fn slow_down(&mut self) {
        self.pace.flops = 1.0;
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
        let by_time = self.pace.flops / flops;

        // Winograd's 36 rows a tile are the most that a tensor can take, and a packet's word is at
        // most 2.5 times a value's size.
        let rows = (36 * canvas.width.div_ceil(4) * canvas.height.div_ceil(4)).max(3 * points);
        let values = self.graph.tensors.iter().map(|shape| {
            let rows = if shape.extent == Extent::Board { rows } else { 3 * shape.rows(canvas) };
            super::pitch(shape.channels) * rows
        });
        let largest = values.max().unwrap_or(1).max(1);
        // Tensors get a quarter of the budget, and a buffer that grows takes half as much again.
        let slots =
            self.layers.slots.shapes.iter().map(|it| super::pitch(it.channels) * it.rows(canvas));
        let bytes = (slots.sum::<usize>() + 2 * largest) * self.storage.value_bytes();
        let by_budget =
            (self.gpu.device.memory_budget() / 6 / bytes as u64).min(LONGEST_PASS as u64);
        (self.storage.largest_room() / largest).min(by_time as usize).min(by_budget as usize).max(1)
    }

    /// `batch` cut into passes of about the same length.
    pub fn passes<'a>(&self, batch: Batch<'a>) -> impl Iterator<Item = Batch<'a>> + use<'a> {
        let passes = batch.0.len().div_ceil(self.longest_pass(batch.canvas())).max(1);
        batch.0.chunks(batch.0.len().div_ceil(passes).max(1)).map(Batch)
    }

    /// Evaluates samples that [`Batch::check`] has passed.
    pub fn run(&mut self, batch: Batch) -> Result<Vec<Logits>> {
        let mut answers = Vec::with_capacity(batch.0.len());
        let (mut running, mut flops) = (None, 0.0);
        for samples in self.passes(batch) {
            flops +=
                self.plan(pass_of(samples))?.plan.launches.iter().map(|it| it.flops).sum::<f64>();
        }
        let started = Instant::now();
        for (index, samples) in self.passes(batch).enumerate() {
            self.start(index % 2, samples, pass_of(samples))?;
            if let Some((side, samples)) = running.replace((index % 2, samples)) {
                answers.extend(self.collect(side, samples)?);
            }
        }
        if let Some((side, samples)) = running {
            answers.extend(self.collect(side, samples)?);
        }
        self.pace.learn(flops, started.elapsed().as_secs_f64());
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
        let plan = &self.plan(pass_of(pass))?.plan;
        Ok((plan.tiles.clone(), plan.variants(), pass_of(pass).mixed))
    }

    /// Whether a pass like this one has been planned, and so has run or failed before.
    pub fn has_met(&self, pass: Batch) -> bool {
        self.plans.contains_key(&pass_of(pass))
    }

    /// Keeps the compiled kernels on disk if their answers were `right`, and removes them if not.
    pub fn settle_binaries(&self, right: bool) {
        for built in self.plans.values().flat_map(|ready| &ready.built) {
            if right { self.gpu.keep(built) } else { self.gpu.discard(built) }
        }
    }

    /// Puts one pass's inputs on the device, for [`Self::time`].
    pub fn load(&mut self, samples: Batch) -> Result<()> {
        let ready = self.plan(pass_of(samples))?;
        self.upload(0, samples, &ready.plan)
    }

    /// The seconds that the layers take for the samples last loaded, by the host's clock: some
    /// drivers' own is wrong. They run `repeats` times in a row.
    pub fn time(&mut self, samples: Batch, repeats: usize) -> Result<f64> {
        self.gpu.pulse.in_time(Instant::now())?;
        let ready = self.plan(pass_of(samples))?;
        self.reserve(&ready.plan)?;
        self.gpu.queue.finish()?;
        let started = Instant::now();
        for launch in std::iter::repeat_n(ready.launches(), repeats).flatten() {
            if launch.0.variant.kernel != Kernel::GATHER {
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
        let (ready, queue) = (self.plan(pass_of(samples))?, self.gpu.context().profiling_queue()?);
        let events = ready.launches().map(|launch| self.launch(&queue, launch, true));
        let events = events.collect::<Result<Vec<_>>>()?;
        for (launch, events) in ready.plan.launches.iter().zip(events) {
            let seconds = events.iter().map(|event| Ok(event.duration()?.as_secs_f64()));
            let seconds = seconds.sum::<Result<f64>>()?;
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

    fn plan(&mut self, pass: Pass) -> Result<Rc<Ready>> {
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
        let (device, takes) = (&gpu.device, &|variant: &Variant| gpu.build(variant).map(drop));
        let plan = plan(device, takes, layers, choices, pass)?;
        let mut seen = HashSet::new();
        let fixed =
            plan.launches.iter().flat_map(|launch| &launch.operands).filter_map(|it| match it {
                Operand::Fixed(what) | Operand::FixedImage(what) => Some(*what),
                _ => None,
            });
        let (graph, layers) = (&**graph, &*layers);
        storage.fill(fixed.filter(|it| seen.insert(*it)), |what| what.values(graph, layers))?;
        let built = plan.launches.iter().map(|it| gpu.build(&it.variant)).collect::<Result<_>>()?;
        let ready = Rc::new(Ready { plan, built });
        self.plans.insert(pass, ready.clone());
        Ok(ready)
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
        let spatial = &mut self.transfers[side].spatial;
        match pass_of(samples).bits {
            true => spatial.words((queue, &self.storage.room(Place::Words).buffer), samples),
            false => spatial.spatial(to(Graph::SPATIAL), samples),
        }
    }

    fn start(&mut self, side: usize, samples: Batch, pass: Pass) -> Result<()> {
        self.gpu.pulse.in_time(Instant::now())?;
        let ready = self.plan(pass)?;
        self.upload(side, samples, &ready.plan)?;
        self.serial = self.serial.wrapping_add(1);
        let queue = &self.gpu.queue;
        ready.launches().try_for_each(|launch| self.launch(queue, launch, false).map(drop))?;
        self.transfers[side].download(queue, &self.packets, ready.plan.packets, self.serial)?;
        Ok(queue.flush()?)
    }

    fn collect(&mut self, side: usize, samples: Batch) -> Result<Vec<Logits>> {
        let answers = self.transfers[side].answers(&self.gpu.queue, &self.graph, samples);
        self.gpu.pulse.beat();
        answers
    }

    /// In pieces, if it is long and can be cut. Gives their events if it is `timed`.
    fn launch(
        &self,
        queue: &Queue,
        (launch, built): (&Launch, &Built),
        timed: bool,
    ) -> Result<Vec<Event>> {
        let Launch { operands, groups, flops, label, .. } = launch;
        let can_be_cut = operands.contains(&Operand::FirstGroup);
        let piece = if can_be_cut { self.pace.piece(groups[0], *flops) } else { groups[0] };
        let (mut kernel, mut events) = (built.kernel.borrow_mut(), Vec::new());
        for first in (0..groups[0]).step_by(piece) {
            for (index, operand) in (0..).zip(operands) {
                kernel.set_arg(index, self.argument(*operand, first)?)?;
            }
            let local = [built.variant.lanes, 1, 1];
            let global = [piece.min(groups[0] - first) * local[0], groups[1], groups[2]];
            let launched = if timed {
                queue.launch_with_event(&kernel, &global, Some(&local)).map(|it| events.push(it))
            } else {
                queue.launch(&kernel, &global, Some(&local))
            };
            launched
                .map_err(|error| Failure::new(Reason::LaunchFailed, format!("{label}: {error}")))?;
            if self.flushes {
                queue.flush()?;
            }
        }
        Ok(events)
    }

    fn argument(&self, operand: Operand, first_group: usize) -> Result<Arg<'_>> {
        let storage = &self.storage;
        Ok(match operand {
            Operand::Room(place) => Arg::Buffer(&storage.room(place).buffer),
            Operand::RoomImage(place) => Arg::Image(storage.image(storage.room(place))?),
            Operand::Zeros(place) => Arg::I32(storage.room(place).capacity as i32),
            Operand::Fixed(what) => Arg::Buffer(&storage.fixed(what).buffer),
            Operand::FixedImage(what) => Arg::Image(storage.image(storage.fixed(what))?),
            Operand::FirstGroup => Arg::I32(first_group as i32),
            Operand::Boards => Arg::Buffer(&self.boards.0),
            Operand::Packets => Arg::Buffer(&self.packets),
            Operand::Serial => Arg::U32(self.serial),
            Operand::Int(value) => Arg::I32(value as i32),
            Operand::Float(value) => Arg::F32(value),
        })
    }
}

fn pass_of(samples: Batch) -> Pass {
    let (count, canvas) = (samples.0.len(), samples.canvas());
    let mixed = samples.0.iter().any(|sample| sample.size != canvas);
    let bits = samples.0.iter().all(|sample| sample.spatial.words().is_some());
    Pass { count, canvas, mixed, bits, chosen_for: (count, canvas) }
}

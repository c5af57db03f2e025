//! The native methods of `clforge.Engine`.
//!
//! Java holds numbers that index a table here, not pointers: an object that is used after
//! `close`, or closed twice or during a call, gives an exception and never a crash. A call
//! takes the `Handle` that has the number, so the collector leaves that alone until it returns.

mod playing;

use std::any::Any;
use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use clforge_engine::{Cancel, Colour, Evaluation, Evaluator, Model, Options, Position};
use jni::objects::{JByteArray, JFloatArray, JObject, JObjectArray, JString, JThrowable};
use jni::{Env, JValue, jni_sig, jni_str};

use crate::failure::{Failure, Result};
use crate::handles::{self, Shared};

/// The bytes that are read from a stream at a time.
const CHUNK: usize = 64 << 10;

type Table = BTreeMap<i64, Arc<dyn Any + Send + Sync>>;

fn table() -> MutexGuard<'static, Table> {
    static TABLE: Mutex<Table> = Mutex::new(BTreeMap::new());
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn keep(object: impl Any + Send + Sync) -> i64 {
    static NEXT: AtomicI64 = AtomicI64::new(1);
    let handle = NEXT.fetch_add(1, Ordering::Relaxed);
    table().insert(handle, Arc::new(object));
    handle
}

fn get<T: Any + Send + Sync>(env: &mut Env<'_>, handle: &JObject<'_>) -> Result<Arc<T>> {
    let number = env.get_field(handle, jni_str!("number"), jni_sig!("J"))?.j()?;
    let object = table().get(&number).cloned().and_then(|object| object.downcast().ok());
    object.ok_or_else(|| Failure::argument("this object has been closed"))
}

fn optional<T: Any + Send + Sync>(
    env: &mut Env<'_>,
    handle: &JObject<'_>,
) -> Result<Option<Arc<T>>> {
    (!handle.is_null()).then(|| get(env, handle)).transpose()
}

fn cancel(env: &mut Env<'_>, handle: &JObject<'_>) -> Result<Cancel> {
    Ok(optional::<Cancel>(env, handle)?.as_deref().cloned().unwrap_or_default())
}

impl From<jni::errors::Error> for Failure {
    fn from(error: jni::errors::Error) -> Self {
        match error {
            jni::errors::Error::NullPtr(_) => Self::argument("an argument is null"),
            _ => Self::internal(format!("JNI: {error}")),
        }
    }
}

/// Throws `failure`, unless Java code that was called has thrown already.
fn throw(env: &mut Env<'_>, failure: &Failure) -> jni::errors::Result<()> {
    if env.exception_check() {
        return Ok(());
    }
    let message = env.new_string(&failure.message)?;
    let exception = env.new_object(
        jni_str!("clforge/Engine$Failure"),
        jni_sig!("(ILjava/lang/String;)V"),
        &[JValue::Int(failure.kind as i32), JValue::Object(&message)],
    )?;
    let exception = env.cast_local::<JThrowable>(exception)?;
    env.throw(exception)
}

/// Exports a class's static methods, whose bodies return a [`Result`].
macro_rules! natives {
    ($class:literal: $(fn $java:literal $name:ident($env:ident $(, $argument:ident: $type:ty)*) -> $result:ty $body:block)*) => {$(
        #[unsafe(export_name = concat!("Java_clforge_", $class, "_", $java))]
        extern "system" fn $name<'a>(
            mut unowned: jni::EnvUnowned<'a>,
            _class: jni::objects::JClass<'a>,
            $($argument: $type),*
        ) -> $result {
            let call = |$env: &mut Env<'a>| {
                $crate::failure::guard(|| $body)
                    .or_else(|failure| $crate::java::throw($env, &failure).map(|()| Default::default()))
            };
            unowned.with_env(call).resolve::<jni::errors::ThrowRuntimeExAndDefault>()
        }
    )*};
}
use natives;

natives! {
    "Engine":

    fn "release" release(env, handle: i64) -> () {
        // Taken out first: releasing a device takes time, and the table must not wait for it.
        let object = table().remove(&handle);
        drop(object);
        Ok(())
    }

    fn "modelLoad" model_load(env, path: JString<'a>) -> i64 {
        Ok(keep(Model::load(path.try_to_string(env)?)?))
    }

    fn "modelFromBytes" model_from_bytes(env, bytes: JByteArray<'a>) -> i64 {
        Ok(keep(Model::from_bytes(&env.convert_byte_array(&bytes)?)?))
    }

    fn "modelRead" model_read(env, stream: JObject<'a>, stop: JObject<'a>) -> i64 {
        let (cancel, chunk) = (cancel(env, &stop)?, env.new_byte_array(CHUNK)?);
        // An exception of the stream's is what the caller then sees.
        let source = |buffer: &mut [u8]| read(env, &stream, &chunk, buffer).map_err(io::Error::other);
        Ok(keep(Model::read("network", handles::Source(source), &cancel)?))
    }

    fn "cancelNew" cancel_new(env) -> i64 {
        Ok(keep(Cancel::new()))
    }

    fn "cancelSet" cancel_set(env, stop: JObject<'a>) -> () {
        cancel(env, &stop).map(|cancel| cancel.set())
    }

    fn "modelName" model_name(env, model: JObject<'a>) -> JString<'a> {
        let model = get::<Model>(env, &model)?;
        Ok(env.new_string(model.name())?)
    }

    fn "modelGame" model_game(env, model: JObject<'a>) -> JString<'a> {
        let game = handles::game(&*get(env, &model)?);
        Ok(env.new_string(game.to_string_lossy())?)
    }

    fn "positionGo" position_go(env, width: i32, height: i32, rules: JString<'a>, komi: f32) -> i64 {
        Ok(keep(Shared::new(handles::go_position(width, height, &rules.try_to_string(env)?, komi)?)))
    }

    fn "positionFromSgf" position_from_sgf(env, sgf: JByteArray<'a>, moves: i32, game: i32, rules: JString<'a>, has_komi: bool, komi: f32) -> i64 {
        let rules = (!rules.is_null()).then(|| rules.try_to_string(env)).transpose()?;
        let (sgf, komi) = (env.convert_byte_array(&sgf)?, has_komi.then_some(komi));
        Ok(keep(Shared::new(handles::sgf_position(&sgf, moves, game, rules.as_deref(), komi)?)))
    }

    fn "positionKomi" position_komi(env, position: JObject<'a>) -> f32 {
        Ok(get::<Shared<Position>>(env, &position)?.lock().rules_and_komi().map_or(f32::NAN, |(_, komi)| komi))
    }

    fn "positionRules" position_rules(env, position: JObject<'a>) -> JString<'a> {
        let found = get::<Shared<Position>>(env, &position)?.lock().rules_and_komi();
        Ok(found.map(|(rules, _)| env.new_string(rules.to_string())).transpose()?.unwrap_or_default())
    }

    fn "positionWarnings" position_warnings(env, position: JObject<'a>) -> JObjectArray<'a, JString<'a>> {
        let position = get::<Shared<Position>>(env, &position)?.snapshot();
        strings(env, position.warnings())
    }

    fn "positionFromFen" position_from_fen(env, fen: JString<'a>) -> i64 {
        Ok(keep(Shared::new(Position::from_fen(&fen.try_to_string(env)?)?)))
    }

    fn "positionCopy" position_copy(env, position: JObject<'a>) -> i64 {
        Ok(keep(Shared::new(get::<Shared<Position>>(env, &position)?.snapshot())))
    }

    fn "positionPlay" position_play(env, position: JObject<'a>, name: JString<'a>) -> () {
        let name = name.try_to_string(env)?;
        Ok(get::<Shared<Position>>(env, &position)?.lock().play(&name)?)
    }

    fn "positionUndo" position_undo(env, position: JObject<'a>) -> bool {
        Ok(get::<Shared<Position>>(env, &position)?.lock().undo())
    }

    fn "positionBoard" position_board(env, position: JObject<'a>) -> JObjectArray<'a, JString<'a>> {
        let rows = get::<Shared<Position>>(env, &position)?.lock().board();
        strings(env, &rows)
    }

    fn "positionLegalMoves" position_legal_moves(env, position: JObject<'a>) -> JObjectArray<'a, JString<'a>> {
        let moves = get::<Shared<Position>>(env, &position)?.lock().legal_moves();
        strings(env, &moves)
    }

    fn "positionResult" position_result(env, position: JObject<'a>) -> JString<'a> {
        let outcome = get::<Shared<Position>>(env, &position)?.lock().outcome();
        Ok(outcome.map(|it| env.new_string(it.to_string())).transpose()?.unwrap_or_default())
    }

    fn "positionMovesPlayed" position_moves_played(env, position: JObject<'a>) -> i32 {
        Ok(get::<Shared<Position>>(env, &position)?.lock().moves_played() as i32)
    }

    fn "positionWhiteToMove" position_white_to_move(env, position: JObject<'a>) -> bool {
        Ok(get::<Shared<Position>>(env, &position)?.lock().to_move() == Colour::White)
    }

    fn "positionSetSymmetry" position_set_symmetry(env, position: JObject<'a>, symmetry: i32) -> () {
        handles::set_symmetry(&mut get::<Shared<Position>>(env, &position)?.lock(), symmetry)
    }

    fn "open" open(env, model: JObject<'a>, pairs: JObjectArray<'a, JString<'a>>) -> i64 {
        Ok(keep(Evaluator::new(&*get(env, &model)?, &options(env, &pairs)?)?))
    }

    fn "describe" describe(env, evaluator: JObject<'a>) -> JObjectArray<'a, JString<'a>> {
        let evaluator = get::<Evaluator>(env, &evaluator)?;
        let (backend, precision) = (evaluator.backend(), evaluator.precision());
        let mut facts = vec![backend.to_string(), evaluator.device(), precision.to_string()];
        facts.extend(evaluator.fallback());
        strings(env, &facts)
    }

    fn "notes" notes(env, evaluator: JObject<'a>) -> JObjectArray<'a, JString<'a>> {
        let notes = get::<Evaluator>(env, &evaluator)?.take_notes();
        strings(env, &notes)
    }

    fn "search" search(env, model: JObject<'a>, pairs: JObjectArray<'a, JString<'a>>, seconds: f64, progress: JObject<'a>) -> () {
        let (model, options) = (get(env, &model)?, options(env, &pairs)?);
        // An exception in the listener cancels, and is what the caller then sees.
        let report = |done, step: &str| progress.is_null() || report(env, &progress, done, step).unwrap_or(false);
        handles::tune(&model, &options, seconds, report)
    }

    fn "addTuning" add_tuning(env, file: JByteArray<'a>, pairs: JObjectArray<'a, JString<'a>>) -> () {
        Ok(clforge_engine::import_tuning(&env.convert_byte_array(&file)?, &options(env, &pairs)?)?)
    }

    fn "run" run(env, evaluator: JObject<'a>, positions: JObjectArray<'a>, results: JObjectArray<'a>) -> () {
        let indices = 0..positions.len(env)?;
        let snapshot = |index| env.with_local_frame(4, |env| {
            let handle = positions.get_element(env, index)?;
            Ok(get::<Shared<Position>>(env, &handle)?.snapshot())
        });
        let positions = indices.map(snapshot).collect::<Result<Vec<_>>>()?;
        for (index, evaluation) in get::<Evaluator>(env, &evaluator)?.evaluate(&positions)?.iter().enumerate() {
            // Android before 8 allows a native method only 512 local references.
            env.with_local_frame(16, |env| -> Result<()> {
                let object = to_java(env, evaluation)?;
                Ok(results.set_element(env, index, &object)?)
            })?;
        }
        Ok(())
    }
}

/// Reads an `InputStream`, by way of `chunk`.
fn read(
    env: &mut Env<'_>,
    stream: &JObject<'_>,
    chunk: &JByteArray<'_>,
    buffer: &mut [u8],
) -> Result<usize> {
    let most = buffer.len().min(CHUNK) as i32;
    let arguments = [JValue::Object(chunk), JValue::Int(0), JValue::Int(most)];
    let count = env.call_method(stream, jni_str!("read"), jni_sig!("([BII)I"), &arguments)?.i()?;
    let mut bytes = vec![0; count.clamp(0, most) as usize];
    chunk.get_region(env, 0, &mut bytes)?;
    buffer.iter_mut().zip(&bytes).for_each(|(to, byte)| *to = byte.cast_unsigned());
    Ok(bytes.len())
}

/// `pairs` holds each option's name and then its value.
fn options(env: &mut Env<'_>, pairs: &JObjectArray<'_, JString<'_>>) -> Result<Options> {
    let mut options = Options::default();
    for index in 0..pairs.len(env)? / 2 {
        let name = pairs.get_element(env, 2 * index)?.try_to_string(env)?;
        let value = pairs.get_element(env, 2 * index + 1)?.try_to_string(env)?;
        handles::set_option(&mut options, &name, &value)?;
    }
    Ok(options)
}

fn report(env: &mut Env<'_>, progress: &JObject<'_>, done: f32, step: &str) -> Result<bool> {
    env.with_local_frame(4, |env| {
        let step = env.new_string(step)?;
        let arguments = [JValue::Float(done), JValue::Object(&step)];
        let signature = jni_sig!("(FLjava/lang/String;)Z");
        Ok(env.call_method(progress, jni_str!("report"), signature, &arguments)?.z()?)
    })
}

fn strings<'a>(env: &mut Env<'a>, texts: &[String]) -> Result<JObjectArray<'a, JString<'a>>> {
    let array = JObjectArray::<JString>::new(env, texts.len(), JString::null())?;
    for (index, text) in texts.iter().enumerate() {
        let text = env.new_string(text)?;
        array.set_element(env, index, &text)?;
        env.delete_local_ref(text);
    }
    Ok(array)
}

fn floats<'a>(env: &mut Env<'a>, values: &[f32]) -> Result<JFloatArray<'a>> {
    let array = JFloatArray::new(env, values.len())?;
    array.set_region(env, 0, values)?;
    Ok(array)
}

/// Names cross as one string, since a call into the JVM for each of 362 moves is slow.
fn to_java<'a>(env: &mut Env<'a>, evaluation: &Evaluation) -> Result<JObject<'a>> {
    let (names, values): (Vec<_>, Vec<_>) = handles::values(evaluation).into_iter().unzip();
    let (moves, probabilities): (Vec<_>, Vec<_>) = evaluation.best_moves().into_iter().unzip();
    let arguments: [JObject<'a>; 6] = [
        env.new_string(names.join(" "))?.into(),
        floats(env, &values)?.into(),
        env.new_string(moves.join(" "))?.into(),
        floats(env, &probabilities)?.into(),
        floats(env, &handles::board_policy(evaluation))?.into(),
        floats(env, handles::ownership(evaluation))?.into(),
    ];
    Ok(env.new_object(
        jni_str!("clforge/Engine$Evaluation"),
        jni_sig!("(Ljava/lang/String;[FLjava/lang/String;[F[F[F)V"),
        &arguments.each_ref().map(JValue::Object),
    )?)
}

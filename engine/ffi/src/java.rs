//! The native methods of `clforge.Engine`.
//!
//! Java holds numbers that index a table here, not pointers: an object that is used after
//! `close`, or closed twice or during a call, gives an exception and never a crash.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use clforge_engine::{Colour, Evaluation, Evaluator, Model, Options, Position};
use jni::errors::ThrowRuntimeExAndDefault;
use jni::objects::{
    JByteArray, JClass, JFloatArray, JLongArray, JObject, JObjectArray, JString, JThrowable,
};
use jni::{Env, EnvUnowned, JValue, jni_sig, jni_str};

use crate::failure::{Failure, Result, guard};
use crate::handles::{self, Shared};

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

fn get<T: Any + Send + Sync>(handle: i64) -> Result<Arc<T>> {
    let object = table().get(&handle).cloned().and_then(|object| object.downcast().ok());
    object.ok_or_else(|| Failure::argument("this object has been closed"))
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

/// Exports static methods whose bodies return a [`Result`].
macro_rules! natives {
    ($(fn $java:literal $name:ident($env:ident $(, $argument:ident: $type:ty)*) -> $result:ty $body:block)*) => {$(
        #[unsafe(export_name = concat!("Java_clforge_Engine_", $java))]
        extern "system" fn $name<'a>(
            mut unowned: EnvUnowned<'a>,
            _class: JClass<'a>,
            $($argument: $type),*
        ) -> $result {
            let call = |$env: &mut Env<'a>| {
                guard(|| $body).or_else(|failure| throw($env, &failure).map(|()| Default::default()))
            };
            unowned.with_env(call).resolve::<ThrowRuntimeExAndDefault>()
        }
    )*};
}

natives! {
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

    fn "modelName" model_name(env, model: i64) -> JString<'a> {
        Ok(env.new_string(get::<Model>(model)?.name())?)
    }

    fn "modelGame" model_game(env, model: i64) -> JString<'a> {
        Ok(env.new_string(handles::game(&*get(model)?).to_string_lossy())?)
    }

    fn "positionGo" position_go(env, width: i32, height: i32, rules: JString<'a>, komi: f32) -> i64 {
        Ok(keep(Shared::new(handles::go_position(width, height, &rules.try_to_string(env)?, komi)?)))
    }

    fn "positionFromSgf" position_from_sgf(env, sgf: JByteArray<'a>, moves: i32, game: i32, rules: JString<'a>, has_komi: bool, komi: f32) -> i64 {
        let rules = (!rules.is_null()).then(|| rules.try_to_string(env)).transpose()?;
        let (sgf, komi) = (env.convert_byte_array(&sgf)?, has_komi.then_some(komi));
        Ok(keep(Shared::new(handles::sgf_position(&sgf, moves, game, rules.as_deref(), komi)?)))
    }

    fn "positionKomi" position_komi(env, position: i64) -> f32 {
        Ok(get::<Shared<Position>>(position)?.lock().rules_and_komi().map_or(f32::NAN, |(_, komi)| komi))
    }

    fn "positionRules" position_rules(env, position: i64) -> JString<'a> {
        let found = get::<Shared<Position>>(position)?.lock().rules_and_komi();
        Ok(found.map(|(rules, _)| env.new_string(rules.to_string())).transpose()?.unwrap_or_default())
    }

    fn "positionWarnings" position_warnings(env, position: i64) -> JObjectArray<'a, JString<'a>> {
        strings(env, get::<Shared<Position>>(position)?.snapshot().warnings())
    }

    fn "positionFromFen" position_from_fen(env, fen: JString<'a>) -> i64 {
        Ok(keep(Shared::new(Position::from_fen(&fen.try_to_string(env)?)?)))
    }

    fn "positionCopy" position_copy(env, position: i64) -> i64 {
        Ok(keep(Shared::new(get::<Shared<Position>>(position)?.snapshot())))
    }

    fn "positionPlay" position_play(env, position: i64, name: JString<'a>) -> () {
        let name = name.try_to_string(env)?;
        Ok(get::<Shared<Position>>(position)?.lock().play(&name)?)
    }

    fn "positionMovesPlayed" position_moves_played(env, position: i64) -> i32 {
        Ok(get::<Shared<Position>>(position)?.lock().moves_played() as i32)
    }

    fn "positionWhiteToMove" position_white_to_move(env, position: i64) -> bool {
        Ok(get::<Shared<Position>>(position)?.lock().to_move() == Colour::White)
    }

    fn "positionSetSymmetry" position_set_symmetry(env, position: i64, symmetry: i32) -> () {
        handles::set_symmetry(&mut get::<Shared<Position>>(position)?.lock(), symmetry)
    }

    fn "open" open(env, model: i64, pairs: JObjectArray<'a, JString<'a>>) -> i64 {
        Ok(keep(Evaluator::new(&*get(model)?, &options(env, &pairs)?)?))
    }

    fn "describe" describe(env, evaluator: i64) -> JObjectArray<'a, JString<'a>> {
        let evaluator = get::<Evaluator>(evaluator)?;
        let (backend, precision) = (evaluator.backend(), evaluator.precision());
        let mut facts = vec![backend.to_string(), evaluator.device(), precision.to_string()];
        facts.extend(evaluator.fallback());
        strings(env, &facts)
    }

    fn "notes" notes(env, evaluator: i64) -> JObjectArray<'a, JString<'a>> {
        strings(env, &get::<Evaluator>(evaluator)?.take_notes())
    }

    fn "search" search(env, model: i64, pairs: JObjectArray<'a, JString<'a>>, seconds: f64, progress: JObject<'a>) -> () {
        let options = options(env, &pairs)?;
        // An exception in the listener cancels, and is what the caller then sees.
        let report = |done, step: &str| progress.is_null() || report(env, &progress, done, step).unwrap_or(false);
        handles::tune(&*get(model)?, &options, seconds, report)
    }

    fn "addTuning" add_tuning(env, file: JByteArray<'a>, pairs: JObjectArray<'a, JString<'a>>) -> () {
        Ok(clforge_engine::import_tuning(&env.convert_byte_array(&file)?, &options(env, &pairs)?)?)
    }

    fn "run" run(env, evaluator: i64, positions: JLongArray<'a>, results: JObjectArray<'a>) -> () {
        let mut handles = vec![0; positions.len(env)?];
        positions.get_region(env, 0, &mut handles)?;
        let positions = (handles.into_iter())
            .map(|handle| Ok(get::<Shared<Position>>(handle)?.snapshot()))
            .collect::<Result<Vec<_>>>()?;
        for (index, evaluation) in get::<Evaluator>(evaluator)?.evaluate(&positions)?.iter().enumerate() {
            // Android before 8 allows a native method only 512 local references.
            env.with_local_frame(16, |env| -> Result<()> {
                let object = to_java(env, evaluation)?;
                Ok(results.set_element(env, index, &object)?)
            })?;
        }
        Ok(())
    }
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

//! The native methods of `clforge.Player` and `clforge.Session`.

use clforge_engine::{Analysis, Evaluator, Position, Session};
use jni::objects::{JObject, JObjectArray, JString};
use jni::{Env, JValue, jni_sig, jni_str};

use super::{cancel, floats, get, keep, natives, optional, strings};
use crate::failure::Result;
use crate::handles::{self, Searcher, Shared};

natives! {
    "Player":

    fn "open" open_player(env, evaluator: JObject<'a>, human: JObject<'a>) -> i64 {
        let (network, human) = (get(env, &evaluator)?, optional::<Evaluator>(env, &human)?);
        Ok(keep(Searcher::new(&network, human.as_deref())?))
    }

    fn "change" change(env, player: JObject<'a>, name: JString<'a>, value: JString<'a>) -> () {
        let (name, value) = (name.try_to_string(env)?, value.try_to_string(env)?);
        Ok(get::<Searcher>(env, &player)?.take()?.set(&name, &value)?)
    }

    fn "think" think(env, player: JObject<'a>, position: JObject<'a>, visits: i64, seconds: f64, stop: JObject<'a>, watcher: JObject<'a>) -> JObject<'a> {
        let (player, cancel) = (get::<Searcher>(env, &player)?, cancel(env, &stop)?);
        let position = get::<Shared<Position>>(env, &position)?.snapshot();
        // An exception in the watcher ends the search, and is what the caller then sees.
        let watch = |analysis: &Analysis| watcher.is_null() || show(env, &watcher, analysis).unwrap_or(false);
        let analysis = player.take()?.search(&position, handles::limits(visits, seconds)?, &cancel, watch)?;
        to_java(env, &analysis)
    }

    fn "judge" judge(env, player: JObject<'a>, position: JObject<'a>, stop: JObject<'a>) -> JObjectArray<'a, JString<'a>> {
        let position = get::<Shared<Position>>(env, &position)?.snapshot();
        let words = get::<Searcher>(env, &player)?.count(&position, &cancel(env, &stop)?)?;
        strings(env, &words)
    }
}

natives! {
    "Session":

    fn "open" open_session(env, protocol: JString<'a>, evaluator: JObject<'a>, human: JObject<'a>, config: JString<'a>) -> i64 {
        let (network, human) = (get(env, &evaluator)?, optional::<Evaluator>(env, &human)?);
        let protocol = handles::protocol(&protocol.try_to_string(env)?)?;
        Ok(keep(Session::start(protocol, &network, human.as_deref(), &config.try_to_string(env)?)?))
    }

    fn "write" write(env, session: JObject<'a>, lines: JString<'a>) -> () {
        get::<Session>(env, &session)?.send(&lines.try_to_string(env)?);
        Ok(())
    }

    fn "read" read(env, session: JObject<'a>, seconds: f64) -> JString<'a> {
        let line = get::<Session>(env, &session)?.receive(handles::patience(seconds));
        Ok(line.map(|line| env.new_string(line)).transpose()?.unwrap_or_default())
    }

    fn "ended" ended(env, session: JObject<'a>) -> bool {
        Ok(get::<Session>(env, &session)?.has_ended())
    }

    fn "log" log(env, session: JObject<'a>) -> JObjectArray<'a, JString<'a>> {
        let lines = get::<Session>(env, &session)?.take_log();
        strings(env, &lines)
    }

    fn "halt" halt(env, session: JObject<'a>) -> () {
        // One that is closed has stopped.
        get::<Session>(env, &session).iter().for_each(|session| session.stop());
        Ok(())
    }
}

fn show(env: &mut Env<'_>, watcher: &JObject<'_>, analysis: &Analysis) -> Result<bool> {
    env.with_local_frame(8, |env| {
        let analysis = to_java(env, analysis)?;
        let (signature, arguments) =
            (jni_sig!("(Lclforge/Player$Analysis;)Z"), [JValue::Object(&analysis)]);
        Ok(env.call_method(watcher, jni_str!("see"), signature, &arguments)?.z()?)
    })
}

/// The first line of the text, and the first of the numbers, are those of the whole search.
fn to_java<'a>(env: &mut Env<'a>, analysis: &Analysis) -> Result<JObject<'a>> {
    let (mut text, mut visits) = (analysis.chosen.clone(), vec![analysis.visits]);
    let mut numbers = vec![1.0, analysis.win_rate, analysis.lead.unwrap_or(f32::NAN)];
    for candidate in &analysis.candidates {
        text += &format!("\n{}", candidate.variation.join(" "));
        numbers.extend([candidate.prior, candidate.win_rate, candidate.lead.unwrap_or(f32::NAN)]);
        visits.push(candidate.visits);
    }
    let counts = env.new_long_array(visits.len())?;
    counts.set_region(env, 0, &Vec::from_iter(visits.into_iter().map(i64::from)))?;
    let (text, numbers) = (env.new_string(text)?, floats(env, &numbers)?);
    let ownership = floats(env, &analysis.ownership)?;
    Ok(env.new_object(
        jni_str!("clforge/Player$Analysis"),
        jni_sig!("(Ljava/lang/String;[J[F[FZ)V"),
        &[
            JValue::Object(&text),
            JValue::Object(&counts),
            JValue::Object(&numbers),
            JValue::Object(&ownership),
            JValue::Bool(analysis.resigns),
        ],
    )?)
}

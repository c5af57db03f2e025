//! A bad or unsupported file gets exit 1, with its name and the cause, quickly and in little memory.

use clforge_engine::internals::formats::embedded::{self, NETWORK};

use crate::generate::katago::{Block, Generated, Recipe};
use crate::generate::lc0::{self, fixed, message, number};
use crate::{engine, engine_on, gzip};

#[track_caller]
fn refused(bytes: &[u8], cause: &str) {
    let ran = engine_on("inspect", "my net.bin.gz", bytes, &[]).exits(1);
    let error = ran.json()["error"].as_str().unwrap().to_owned();
    assert!(error.contains("my net.bin.gz: ") && error.contains(cause), "{error}\nlacks {cause:?}");
    assert!(ran.stderr.contains(&error));
}

fn binary() -> Generated {
    Recipe::convolutional(15).generate()
}

/// The text network, with the first `from` replaced.
fn edited(from: &str, to: &str) -> Vec<u8> {
    let text = Recipe { text: true, ..Recipe::convolutional(15) }.generate().bytes;
    let text = String::from_utf8(text).unwrap();
    assert!(text.contains(from), "{from:?}");
    text.replacen(from, to, 1).into_bytes()
}

fn transformer_with(weights: &[Vec<u8>]) -> Vec<u8> {
    lc0::Recipe::transformer(lc0::Transformer::T1).generate_with(weights)
}

/// An lc0 network with more fields, which override those before them.
fn lc0_with(fields: Vec<u8>) -> Vec<u8> {
    [lc0::Recipe::MODERN.generate(), fields].concat()
}

/// The first layer's name and dimensions.
const STEM: &str = "conv2\n5\n5\n22\n16\n1\n1\n";

#[test]
fn a_file_that_is_missing_or_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    engine("inspect", &folder.path().join("absent.gz"), &[])
        .exits(1)
        .says("absent.gz: cannot read");
    engine("inspect", folder.path(), &[]).exits(1).says("cannot read");
}

#[test]
fn a_file_that_is_something_else() {
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a21\nsize 11138361\n";
    let page = "\n<!DOCTYPE html>\n<html><title>404 Not Found</title></html>";
    for (bytes, cause) in [
        (&b""[..], "empty"),
        (page.as_bytes(), "HTML page"),
        (pointer.as_bytes(), "Git LFS pointer"),
        (embedded::GAME.as_bytes(), "SGF game record"),
        (b"PK\x03\x04\x14\0\0\0", "zip archive"),
        (b"\xff\xfen\0e\0t\0", "UTF-16 text"),
        (&[0; 4096], "unfinished download"),
        (&[0xab; 4096], "neither a KataGo nor an lc0 network"),
    ] {
        refused(bytes, cause);
        refused(&gzip(bytes), cause);
    }
}

#[test]
fn a_file_that_is_cut_short() {
    for whole in [NETWORK.to_vec(), edited("", ""), lc0_with(Vec::new())] {
        for whole in [gzip(&whole), whole] {
            for len in [20, 2000, whole.len() / 2, whole.len() - 40] {
                refused(&whole[..len], "cut short");
            }
        }
    }
}

#[test]
fn a_file_that_was_spoiled_on_its_way() {
    let mut packed = gzip(NETWORK);
    let checksum = packed.len() - 8;
    packed[checksum] ^= 1;
    refused(&packed, "gzip stream is corrupt");
    refused(&NETWORK.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]), "CRLF");
    refused(&NETWORK.repeat(2), "more data follows");
}

#[test]
fn a_weight_that_is_not_finite() {
    let Generated { bytes, spans, .. } = binary();
    for (span, value) in [(&spans[0], f32::NAN), (&spans[spans.len() - 1], f32::NEG_INFINITY)] {
        let mut bytes = bytes.clone();
        bytes[span.end - 4..span.end].copy_from_slice(&value.to_le_bytes());
        refused(&bytes, "NaN or infinite");
    }
    for word in ["nan", "-inf", "1e99"] {
        refused(&edited(STEM, &format!("{STEM}{word} ")), "layer conv2: a weight is NaN");
    }
    let filter = message(1, &[fixed(2, f32::NAN.to_bits()), message(3, &[vec![1; 2 * 1008]])]);
    refused(&lc0_with(message(10, &[message(1, &[filter])])), "layer input: a weight is NaN");
}

#[test]
fn absurd_dimensions() {
    for (dimensions, cause) in [
        ("5 5 22 2147483647", "absurd dimension"),
        ("5 5 22 -16", "absurd dimension"),
        ("5 5 22 0", "absurd dimension"),
        ("99999 99999 22 16", "absurd dimension"),
        ("5 5 22 99999999999999999999999", "absurd dimension"),
        ("5 5 22 17", "wrong dimension"),
        ("4 4 22 16", "no centre"),
    ] {
        refused(&edited(STEM, &format!("conv2 {dimensions} 1 1\n")), cause);
    }
    refused(&edited("trunk1\n3\n", "trunk1\n4000000000\n"), "absurd dimension");
    let nest = |inner, _| vec![Block::Bottleneck(inner)];
    let blocks = (0..5).fold(vec![Block::Plain], nest);
    refused(&Recipe { blocks, ..Recipe::convolutional(15) }.generate().bytes, "nested 4 deep");
    refused(&lc0_with(message(10, &vec![message(2, &[]); 1_000_000])), "limit of 2048 blocks");
    let encoders = |field| vec![message(field, &[]); 1_000_000];
    for many in [encoders(27), encoders(21), vec![message(45, &[message(3, &encoders(8))])]] {
        refused(&transformer_with(&many), "limit of 2048 blocks");
    }
    for heads in [0, 5] {
        refused(&transformer_with(&[number(28, heads)]), "heads cannot share");
    }
}

#[test]
fn a_version_17_policy_head_has_two_or_four_channels() {
    let text = Recipe { text: true, ..Recipe::convolutional(17) }.generate().bytes;
    let text = String::from_utf8(text).unwrap();
    let count = text.find("\npolicy").unwrap() + 1;
    let count = count + text[count..].find('\n').unwrap() + 1;
    refused([&text[..count], "3", &text[count + 1..]].concat().as_bytes(), "has 3 channels");
}

#[test]
fn a_decompression_bomb() {
    // 8 GiB once unpacked, as members of 1 MiB.
    let bomb = |start: &[u8], filler: &[u8]| {
        [gzip(start), gzip(&filler.repeat((1 << 20) / filler.len())).repeat(8192)].concat()
    };
    let huge =
        |marker: &str| format!("big 8 22 19 trunk 1 8192 1 1 1 1 conv 9 9 22 8192 1 1 {marker}");
    let zeros = |count: usize| gzip(&vec![0; 1 << 15]).repeat(count / (1 << 13));
    let layers = [
        gzip(huge("@BIN@").as_bytes()),
        zeros(81 * 22 * 8192),
        gzip(b" matrix 19 8192 @BIN@"),
        zeros(19 * 8192),
        gzip(b" ordinary_block block norm 8192 1 0 0 @BIN@"),
        zeros(8192),
        gzip(b" @BIN@"),
        zeros(8192),
        bomb(b" relu conv 1 1 8192 4096 1 1 @BIN@", &[0]),
    ];
    for bytes in [
        bomb(b"", &[0]),
        bomb(b"name 15 ", b" "),
        bomb(b"name 15 ", b"7"),
        bomb(NETWORK, b"\n"),
        bomb(&lc0_with(Vec::new()), &[0]),
        layers.concat(),
        (0..3).fold(NETWORK.to_vec(), |bytes, _| gzip(&bytes)),
    ] {
        refused(&bytes, "decompression bomb");
    }
    refused(&gzip(&bomb(b"name 15 ", b" ")), "decompression bomb");
}

#[test]
fn fault_01_byte_swapped_weights_are_named() {
    let Generated { mut bytes, spans, .. } = binary();
    for span in spans {
        bytes[span].chunks_mut(4).for_each(<[u8]>::reverse);
    }
    refused(&bytes, "byte-swapped");
    refused(&gzip(&bytes), "byte-swapped");
}

#[test]
fn fault_41_a_decimal_comma_is_named() {
    refused(&edited(STEM, &format!("{STEM}0,5 ")), "`0,5` has a decimal comma");
    refused(
        &String::from_utf8(edited("", "")).unwrap().replace('.', ",").into_bytes(),
        "decimal comma",
    );
}

#[test]
fn kinds_that_are_not_supported_are_named() {
    let header = |version| edited("s15\n15\n", &format!("s15\n{version}\n"));
    let kind = |field, value| lc0_with(message(4, &[message(2, &[number(field, value)])]));
    let softmax = message(4, &[message(2, &[number(9, 9)])]);
    let relative = message(1, &[message(10, &[])]);
    for (bytes, kind) in [
        (header(7), "KataGo model version 7, older than versions 8 to 17, is"),
        (header(18), "KataGo model version 18, newer than versions 8 to 17, is"),
        (edited("120\n0\n", "120\n2\n"), "version 2 of the human-SL inputs is"),
        (edited(STEM, "conv2 5 5 22 16 2 2\n"), "convolution (layer conv2) is"),
        (b"1\n0.25 -0.5 0.125\n".to_vec(), "Leela Zero and lc0 text weights are"),
        (kind(3, 6), "lc0's transformer with policy format 2 is"),
        (transformer_with(&[message(2, &[])]), "with residual blocks are"),
        (transformer_with(&[message(27, &[relative])]), "position encodings are"),
        ([transformer_with(&[]), softmax].concat(), "activation 9 is"),
        (kind(3, 5), "lc0's ONNX networks are"),
        (kind(1, 77), "input format 77 is"),
    ] {
        refused(&bytes, &format!("{kind} not supported"));
    }
}

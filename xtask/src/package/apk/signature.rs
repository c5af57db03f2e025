//! APK Signature Scheme v2, with a self-signed key on the curve P-256.

use p256::ecdsa::signature::Signer;
use p256::ecdsa::{DerSignature, SigningKey};
use p256::elliptic_curve::Generate;
use sha2::{Digest, Sha256};

const SCHEME: u32 = 0x7109_871a;
const ECDSA_WITH_SHA256: [u8; 4] = 0x0201_u32.to_le_bytes();
/// The record that ends a zip with no comment, and where in it the directory's offset stands.
const END_SIZE: usize = 22;
const OFFSET_AT: usize = 16;

/// Puts the signing block between the entries of `zip` and its directory.
pub fn sign(mut zip: Vec<u8>) -> Vec<u8> {
    let mut end = zip.split_off(zip.len() - END_SIZE);
    let offset = u32::from_le_bytes(*end[OFFSET_AT..].first_chunk().expect("has the field"));
    let directory = zip.split_off(offset as usize);
    let block = block(&digest([&zip, &directory, &end]));
    end[OFFSET_AT..][..4].copy_from_slice(&(offset + block.len() as u32).to_le_bytes());
    zip.extend([block, directory, end].concat());
    zip
}

fn digest(sections: [&[u8]; 3]) -> Vec<u8> {
    let hash = |mark: u8, count: usize, bytes: &[u8]| {
        let start = Sha256::new_with_prefix([mark]).chain_update((count as u32).to_le_bytes());
        start.chain_update(bytes).finalize().to_vec()
    };
    let chunks = sections.iter().flat_map(|section| section.chunks(1 << 20));
    let digests = Vec::from_iter(chunks.map(|chunk| hash(0xa5, chunk.len(), chunk)));
    hash(0x5a, digests.len(), &digests.concat())
}

fn block(digest: &[u8]) -> Vec<u8> {
    let key = SigningKey::generate();
    let sized = |bytes: &[u8]| [&(bytes.len() as u32).to_le_bytes(), bytes].concat();
    let list_of_one = |item: &[u8]| sized(&sized(item));
    let by_algorithm =
        |value: &[u8]| list_of_one(&[&ECDSA_WITH_SHA256[..], &sized(value)].concat());
    let signed = [by_algorithm(digest), list_of_one(&certificate(&key)), sized(&[])].concat();
    let signer = [sized(&signed), by_algorithm(&signature(&key, &signed)), sized(&public(&key))];
    let pair = [&SCHEME.to_le_bytes()[..], &list_of_one(&signer.concat())].concat();
    let (length, size) = (pair.len() as u64, pair.len() as u64 + 32);
    let (length, size) = (length.to_le_bytes(), size.to_le_bytes());
    [&size[..], &length, &pair, &size, b"APK Sig Block 42"].concat()
}

fn signature(key: &SigningKey, message: &[u8]) -> Vec<u8> {
    Signer::<DerSignature>::sign(key, message).as_bytes().to_vec()
}

const INTEGER: u8 = 0x02;
const BITS: u8 = 0x03;
const OID: u8 = 0x06;
const UTF8: u8 = 0x0c;
const TIME: u8 = 0x17;
const SEQUENCE: u8 = 0x30;
const SET: u8 = 0x31;

const OID_COMMON_NAME: &[u8] = &[0x55, 4, 3];
const OID_EC_KEY: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 2, 1];
const OID_P256: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 3, 1, 7];
const OID_ECDSA_WITH_SHA256: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 3, 2];

/// X.509, of which Android uses only the key.
fn certificate(key: &SigningKey) -> Vec<u8> {
    let algorithm = der(SEQUENCE, &[&der(OID, &[OID_ECDSA_WITH_SHA256])]);
    let name = der(SEQUENCE, &[&der(OID, &[OID_COMMON_NAME]), &der(UTF8, &[b"clforge"])]);
    let name = der(SEQUENCE, &[&der(SET, &[&name])]);
    let valid = der(SEQUENCE, &[&der(TIME, &[b"700101000000Z"]), &der(TIME, &[b"491231235959Z"])]);
    let serial = der(INTEGER, &[&[1]]);
    let body = der(SEQUENCE, &[&serial, &algorithm, &name, &valid, &name, &public(key)]);
    der(SEQUENCE, &[&body, &algorithm, &der(BITS, &[&[0], &signature(key, &body)])])
}

fn public(key: &SigningKey) -> Vec<u8> {
    let algorithm = der(SEQUENCE, &[&der(OID, &[OID_EC_KEY]), &der(OID, &[OID_P256])]);
    let point = key.verifying_key().to_sec1_point(false);
    der(SEQUENCE, &[&algorithm, &der(BITS, &[&[0], point.as_bytes()])])
}

fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let length: &[u8] = match (content.len() as u16).to_be_bytes() {
        [0, low @ ..0x80] => &[low],
        [0, low] => &[0x81, low],
        [high, low] => &[0x82, high, low],
    };
    [&[tag], length, &content].concat()
}

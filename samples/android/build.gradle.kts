// In the checkout:
//   cargo xtask dist --target android --target android-x86_64
//   gradle --project-dir samples/android connectedCheck
// -Prelease=FOLDER takes the AAR from another folder.

plugins {
    id("com.android.application") version "8.7.3"
}

val release: File = file(providers.gradleProperty("release").getOrElse("../../target/dist"))
val library: File =
    release.listFiles().orEmpty().singleOrNull { it.extension == "aar" }
        ?: throw GradleException("$release must hold one AAR: run `cargo xtask dist --target android`")

android {
    namespace = "clforge.sample"
    compileSdk = 35

    defaultConfig {
        minSdk = 21
        targetSdk = 35
        testInstrumentationRunner = "androidx.test.runner.AndroidJUnitRunner"
    }

    // A small network, a game, and what KataGo computes for them.
    sourceSets.getByName("main").assets.srcDir("../../engine/src/formats/embedded")
    androidResources.ignoreAssetsPatterns += listOf("*.rs", ".*")

    buildTypes.getByName("release") {
        // The AAR brings the rules that keep its classes.
        isMinifyEnabled = true
        proguardFiles(getDefaultProguardFile("proguard-android-optimize.txt"))
    }
}

dependencies {
    implementation(files(library))
    androidTestImplementation("androidx.test:runner:1.6.2")
    androidTestImplementation("junit:junit:4.13.2")
}

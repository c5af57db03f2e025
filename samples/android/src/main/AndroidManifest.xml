<?xml version="1.0" encoding="utf-8"?>
<!-- The AAR's manifest adds a uses-native-library element for each driver. -->
<manifest xmlns:android="http://schemas.android.com/apk/res/android">
  <application android:label="clforge sample">
    <activity
        android:name=".MainActivity"
        android:configChanges="orientation|screenSize|screenLayout|smallestScreenSize"
        android:exported="true">
      <intent-filter>
        <action android:name="android.intent.action.MAIN" />
        <category android:name="android.intent.category.LAUNCHER" />
      </intent-filter>
    </activity>
  </application>
</manifest>

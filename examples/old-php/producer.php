<?php

// What the application does today. It stays as it is.

declare(strict_types=1);

$redis = new Redis();
$redis->connect('127.0.0.1', 6379);
$redis->lPush('tasks', json_encode(['task' => 'resize', 'photo' => 7]));
$redis->lPush('tasks', json_encode(['task' => 'rotate', 'photo' => 8]));

<?php

// What the application does today. It stays as it is.

declare(strict_types=1);

$redis = new Redis();
$redis->connect('127.0.0.1', 6379);
$redis->lPush('sms_pipe', json_encode(['id' => 1, 'data' => ['phone' => '5550100', 'code' => '4711']]));
$redis->lPush('sms_pipe', json_encode(['id' => '2', 'data' => ['phone' => '5550101', 'text' => '已发货']]));

method: joint
